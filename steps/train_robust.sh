#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/train_robust.py.
. "$(dirname -- "$0")/../utils/launch.sh"
