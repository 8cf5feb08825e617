#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/import_networks.py.
. "$(dirname -- "$0")/../utils/launch.sh"
