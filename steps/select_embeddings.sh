#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/select_embeddings.py.
. "$(dirname -- "$0")/../utils/launch.sh"
