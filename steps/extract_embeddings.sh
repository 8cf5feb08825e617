#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/extract_embeddings.py.
. "$(dirname -- "$0")/../utils/launch.sh"
