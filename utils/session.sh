# shellcheck shell=bash disable=SC2154
# Sourced by run.sh. The first time, it hands over to `farvoice run`, which checks the options, locks the work
# directory and starts run.sh again. That one process then runs every step, so that none waits for Python to start.

if [ -z "${FARVOICE_REQUESTS:-}" ]; then
  . "$FARVOICE_RECIPE/utils/setup.sh"
  FARVOICE_SCRIPT=$0 exec "$FARVOICE_PYTHON" -Pm farvoice run "$@"
fi
requests=$FARVOICE_REQUESTS replies=$FARVOICE_REPLIES
unset FARVOICE_REQUESTS FARVOICE_REPLIES

# Sends a request and runs the reply. With no reply the other side has failed, and has said why.
ask() {
  local reply
  printf '%s\0' "$#" "$@" >&"$requests"
  IFS= read -r -d '' reply <&"$replies" || exit 2
  eval "$reply"
}

# stage NUMBER TITLE CMD: false past --stop-stage. Before --stage, its steps only check that they are up to date.
stage() { ask stage "$@"; }
step() { ask step "$@"; }
fail() { ask fail "$*"; }

# Calls a function of each experiment, with every option as a variable: --test-rooms is $test_rooms.
for_each_experiment() {
  local number
  for ((number = 0; number < num_experiments; number++)); do
    ask select "$number"
    . "$FARVOICE_RECIPE/local/common.sh"
    # shellcheck source=/dev/null
    . "$FARVOICE_RECIPE/local/$experiment.sh"
    "$1"
  done
}

ask select 0
