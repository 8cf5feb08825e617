#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/validate_data_dir.py.
. "$(dirname -- "$0")/launch.sh"
