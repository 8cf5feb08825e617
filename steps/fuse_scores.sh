#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/fuse_scores.py.
. "$(dirname -- "$0")/../utils/launch.sh"
