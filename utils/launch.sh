# shellcheck shell=bash
# Sourced by each script in steps/, utils/ and local/ that is a command: runs the module of the script's own name
# in src/farvoice/steps.

. "$(dirname -- "${BASH_SOURCE[0]}")/../path.sh"
. "$FARVOICE_RECIPE/utils/setup.sh"
exec "$FARVOICE_PYTHON" -Pm farvoice step "$(basename -- "$0" .sh)" "$@"
