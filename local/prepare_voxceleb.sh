#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/prepare_voxceleb.py.
. "$(dirname -- "$0")/../utils/launch.sh"
