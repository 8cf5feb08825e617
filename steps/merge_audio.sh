#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/merge_audio.py.
. "$(dirname -- "$0")/../utils/launch.sh"
