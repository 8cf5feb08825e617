#!/usr/bin/env bash
# Sets up .venv if need be, and runs the tests. Arguments go to pytest.
set -euo pipefail
. "$(dirname -- "$0")/../path.sh"
. "$FARVOICE_RECIPE/utils/setup.sh"
install_pinned tests/requirements.txt
cd "$FARVOICE_RECIPE"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
exec "$FARVOICE_PYTHON" -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile "$@"
