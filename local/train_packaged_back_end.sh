#!/usr/bin/env bash
set -euo pipefail

jobs=()
if [ "${1:-}" = --nj ] && (($# > 1)); then
  jobs=(--nj "$2")
  shift 2
fi
if (($# < 2)) || [[ $1 == -* ]]; then
  cat <<'USAGE'
usage: train_packaged_back_end.sh [--nj N] WORK DATA...

Train the back end and calibration that `farvoice new` uses, into WORK/packaged/neural_back_end.npz.
Each DATA is a Kaldi data directory, a folder with a subfolder for each speaker, or a table of speaker and path.
The package's copy is src/farvoice/systems/neural_back_end.npz; the text file beside it lists its data.
USAGE
  [[ ${1:-} == --help || ${1:-} == -h ]]
  exit
fi
work=$1
shift

step() { "$(dirname -- "$0")/../steps/$1.sh" ${jobs[@]+"${jobs[@]}"} "${@:2}"; }

step prepare_data "$work/data" "$@"
step import_networks "$work/extractor" "$work/plain-extractor"
step extract_training_embeddings --training-minutes 80 "$work/extractor" "$work/data" "$work/xvectors"
step train_back_end --cohort true "$work/xvectors" "$work/back-end"
step package_back_end "$work/extractor" "$work/back-end" "$work/packaged"
