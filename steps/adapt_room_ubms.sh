#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/adapt_room_ubms.py.
. "$(dirname -- "$0")/../utils/launch.sh"
