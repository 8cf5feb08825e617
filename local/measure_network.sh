#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/measure_network.py.
. "$(dirname -- "$0")/../utils/launch.sh"
