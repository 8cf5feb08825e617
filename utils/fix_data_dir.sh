#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/fix_data_dir.py.
. "$(dirname -- "$0")/launch.sh"
