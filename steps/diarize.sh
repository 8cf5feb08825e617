#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/diarize.py.
. "$(dirname -- "$0")/../utils/launch.sh"
