#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/make_enrolment_conditions.py.
. "$(dirname -- "$0")/../utils/launch.sh"
