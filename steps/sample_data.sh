#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/sample_data.py.
. "$(dirname -- "$0")/../utils/launch.sh"
