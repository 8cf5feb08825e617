#!/usr/bin/env bash
# See --help. The code is src/farvoice/steps/learn_site.py.
. "$(dirname -- "$0")/../utils/launch.sh"
