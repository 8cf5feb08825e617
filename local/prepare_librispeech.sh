#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/prepare_librispeech.py.
. "$(dirname -- "$0")/../utils/launch.sh"
