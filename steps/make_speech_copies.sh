#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/make_speech_copies.py.
. "$(dirname -- "$0")/../utils/launch.sh"
