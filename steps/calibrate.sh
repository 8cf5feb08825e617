#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/calibrate.py.
. "$(dirname -- "$0")/../utils/launch.sh"
