#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/add_noise.py.
. "$(dirname -- "$0")/../utils/launch.sh"
