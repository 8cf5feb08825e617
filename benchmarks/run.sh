#!/usr/bin/env bash
# Times farvoice beside its peers. See --help, and docs/speed.md.
set -euo pipefail
. "$(dirname -- "$0")/../path.sh"
. "$FARVOICE_RECIPE/utils/setup.sh"
install_pinned tests/requirements.txt
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 PRA_NUM_THREADS=1
unset PYTHONDONTWRITEBYTECODE  # or each command would compile a checkout's source again
export PATH=$PATH:$FARVOICE_RECIPE/.kaldi/bin
exec "$FARVOICE_PYTHON" "$FARVOICE_RECIPE/benchmarks/main.py" "$@"
