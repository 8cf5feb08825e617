#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/prepare_voices.py.
. "$(dirname -- "$0")/../utils/launch.sh"
