#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/import_embeddings.py.
. "$(dirname -- "$0")/../utils/launch.sh"
