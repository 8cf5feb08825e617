#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/export_models.py.
. "$(dirname -- "$0")/../utils/launch.sh"
