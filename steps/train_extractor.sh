#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/train_extractor.py.
. "$(dirname -- "$0")/../utils/launch.sh"
