#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/make_array_features.py.
. "$(dirname -- "$0")/../utils/launch.sh"
