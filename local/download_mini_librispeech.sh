#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/download_mini_librispeech.py.
. "$(dirname -- "$0")/../utils/launch.sh"
