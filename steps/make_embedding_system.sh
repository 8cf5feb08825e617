#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/make_embedding_system.py.
. "$(dirname -- "$0")/../utils/launch.sh"
