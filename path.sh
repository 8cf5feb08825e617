# shellcheck shell=bash disable=SC2128
# The environment. run.sh, every script in steps/, utils/ and local/, and every cluster job source this file,
# so it is the place for `module load` and the like.

# The name of a sourced file is BASH_SOURCE in bash, and $0 in zsh.
FARVOICE_RECIPE=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE:-$0}")" >/dev/null && pwd)
if [ ! -f "$FARVOICE_RECIPE/utils/launch.sh" ]; then
  echo "farvoice: error: this shell does not tell path.sh where it is; source it from bash or zsh" >&2
  unset FARVOICE_RECIPE
  return 2
fi
export FARVOICE_RECIPE

# A Python that has farvoice installed. The recipe's own .venv is made on first use.
[ -n "${FARVOICE_PYTHON:-}" ] || FARVOICE_PYTHON="$FARVOICE_RECIPE/.venv/bin/python"
export FARVOICE_PYTHON
export PATH="${FARVOICE_PYTHON%/*}:$PATH"
export PYTHONUTF8=1

# Lets glibc reuse freed arrays, in place of asking the system for fresh pages each time. When 15-second recordings are
# played through rooms, this nearly halves the system's share of the time, which is about 8% of the whole.
export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728
