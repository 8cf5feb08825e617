# shellcheck shell=bash
# Sourced after path.sh. `install_pinned FILE` keeps a checkout's own .venv at the versions that FILE pins.

# Sets $python to one for which every pinned package has a wheel. Any other would have to compile them.
find_python() {
  local versions=(3.14 3.13 3.12 3.11) found
  for python in python3 "${versions[@]/#/python}"; do
    found=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || continue
    case " ${versions[*]} " in *" $found "*) return ;; esac
  done
  echo "farvoice: error: set-up needs one of these versions of Python on PATH: ${versions[*]}." \
    "With a later one, install farvoice with pip, and set FARVOICE_PYTHON to that Python" >&2
  exit 2
}

install_pinned() {
  local venv=$FARVOICE_RECIPE/.venv pins=$FARVOICE_RECIPE/$1 python
  [ "$FARVOICE_PYTHON" = "$venv/bin/python" ] && [ -f "$pins" ] || return 0
  local stamp=$venv/installed-${1//\//-} wanted
  wanted="$FARVOICE_RECIPE $(<"$pins")"
  [ -f "$stamp" ] && [ "$(<"$stamp")" = "$wanted" ] && return 0

  find_python
  echo "Installing $1 into $venv" >&2
  (
    if command -v flock >/dev/null; then flock 0; fi  # standard input is the lock file
    { "$FARVOICE_PYTHON" -m pip --version || "$python" -m venv "$venv"; } &&
      "$FARVOICE_PYTHON" -m pip install --requirement "$pins" --editable "$FARVOICE_RECIPE" &&
      printf '%s' "$wanted" >"$stamp"
  ) <>"$venv.lock" >"$venv.log" 2>&1 || {
    tail -n 5 "$venv.log" >&2
    echo "farvoice: error: the installation failed; see $venv.log" >&2
    exit 2
  }
}

install_pinned requirements.txt
