# shellcheck shell=bash
# Sourced after path.sh. `install_pinned FILE` keeps a checkout's own .venv at the versions that FILE pins.

install_pinned() {
  local venv=$FARVOICE_RECIPE/.venv pins=$FARVOICE_RECIPE/$1 python
  [ "$FARVOICE_PYTHON" = "$venv/bin/python" ] && [ -f "$pins" ] || return 0
  local stamp=$venv/installed-${1//\//-} wanted
  wanted="$FARVOICE_RECIPE $(<"$pins")"
  [ -f "$stamp" ] && [ "$(<"$stamp")" = "$wanted" ] && return 0

  for python in python3 python3.13 python3.12 python3.11 ""; do
    [ -n "$python" ] || { echo "farvoice: error: Python 3.11 or later is needed, and none is on PATH" >&2; exit 2; }
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  echo "Installing $1 into $venv" >&2
  (
    if command -v flock >/dev/null; then flock 9; fi
    { "$FARVOICE_PYTHON" -m pip --version || "$python" -m venv "$venv"; } &&
      "$FARVOICE_PYTHON" -m pip install --requirement "$pins" --editable "$FARVOICE_RECIPE" &&
      printf '%s' "$wanted" >"$stamp"
  ) 9>"$venv.lock" >"$venv.log" 2>&1 || {
    tail -n 5 "$venv.log" >&2
    echo "farvoice: error: the installation failed; see $venv.log" >&2
    exit 2
  }
}

install_pinned requirements.txt
