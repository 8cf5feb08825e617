#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/estimate_area_means.py.
. "$(dirname -- "$0")/../utils/launch.sh"
