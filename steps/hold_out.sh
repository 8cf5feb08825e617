#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/hold_out.py.
. "$(dirname -- "$0")/../utils/launch.sh"
