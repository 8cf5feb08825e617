# shellcheck shell=bash
# Sourced by each script in steps/, utils/ and local/ that is a command: runs the module of the script's name
# in src/farvoice/steps, with the script's arguments.

. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh"
. "$FARVOICE_RECIPE/utils/setup.sh"
launch=("$FARVOICE_PYTHON" -Pm farvoice step "$(basename -- "$0" .sh)" "$@")

# Where this is the script's last line, Python takes the script's place, so that it gets the script's signals.
if (($(grep -c '' "$0") == BASH_LINENO[0])); then exec "${launch[@]}"; fi
"${launch[@]}" || exit
