#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/package_back_end.py.
. "$(dirname -- "$0")/../utils/launch.sh"
