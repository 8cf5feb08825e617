#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/split_data.py.
. "$(dirname -- "$0")/launch.sh"
