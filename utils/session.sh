# shellcheck shell=bash disable=SC2153,SC2154
# Sourced by run.sh. The first time, it hands over to `farvoice run`, which checks the options, locks the work
# directory and starts run.sh again for each experiment. The functions below send their work to that process.

if [ -z "${FARVOICE_REQUESTS:-}" ]; then
  . "$FARVOICE_RECIPE/utils/setup.sh"
  FARVOICE_SCRIPT=$0 exec "$FARVOICE_PYTHON" -Pm farvoice run "$@"
fi
farvoice_requests=$FARVOICE_REQUESTS farvoice_replies=$FARVOICE_REPLIES
unset FARVOICE_REQUESTS FARVOICE_REPLIES

# Sends a request and runs the reply. With no reply the other side has failed, and has said why.
ask() {
  local reply
  printf '%s\0' "$#" "$@" >&"$farvoice_requests"
  IFS= read -r -d '' reply <&"$farvoice_replies" || { trap - EXIT; exit 2; }
  eval "$reply"
}

# stage NUMBER TITLE CMD: false past --stop-stage. Before --stage, its steps only check that they are up to date.
stage() { ask stage "$@"; }

# step NAME ARGUMENT...: runs NAME.sh from steps/, utils/ or local/. A script that only launches the module of its name,
# as all do until they are edited, is run without starting Python again.
step() { ask step "$@"; }

# default_options --NAME VALUE...: for the steps that follow, where the run has not set these options.
default_options() { ask default_options "$@"; }

fail() { ask fail "$*"; }

# switch_to SCRIPT: goes on with another script of the recipe, and does not return.
switch_to() {
  ask switch_to "$1"
  # shellcheck source=/dev/null
  . "$FARVOICE_RECIPE/$1"
  exit 0
}

# `set -e` stops at a failed command without a word, so the command is reported.
set -o errtrace
failed_command=
trap 'failed_command=$BASH_COMMAND' ERR
trap '(($? == 0)) || ask stopped_at "$failed_command"' EXIT

# Every option becomes a variable. So do $test_names, and $makes_report, which is true in a run's last experiment.
ask variables
