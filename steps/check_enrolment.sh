#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/check_enrolment.py.
. "$(dirname -- "$0")/../utils/launch.sh"
