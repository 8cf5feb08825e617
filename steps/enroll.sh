#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/enroll.py.
. "$(dirname -- "$0")/../utils/launch.sh"
