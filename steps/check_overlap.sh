#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/check_overlap.py.
. "$(dirname -- "$0")/../utils/launch.sh"
