#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/make_hybrid_system.py.
. "$(dirname -- "$0")/../utils/launch.sh"
