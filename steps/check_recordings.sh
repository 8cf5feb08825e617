#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/check_recordings.py.
. "$(dirname -- "$0")/../utils/launch.sh"
