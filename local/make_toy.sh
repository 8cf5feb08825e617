#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/make_toy.py.
. "$(dirname -- "$0")/../utils/launch.sh"
