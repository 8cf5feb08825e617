#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/sweep_alpha.py.
. "$(dirname -- "$0")/../utils/launch.sh"
