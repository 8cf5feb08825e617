#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/segment.py.
. "$(dirname -- "$0")/../utils/launch.sh"
