#!/usr/bin/env bash
set -euo pipefail

jobs=() other_voices='' leave_out=''
while (($# > 1)); do
  case $1 in
    --nj) jobs=(--nj "$2") ;;
    --other-voices) other_voices=$2 ;;
    --leave-out) leave_out=$2 ;;
    *) break ;;
  esac
  shift 2
done
if (($# < 2)) || [[ $1 == -* ]]; then
  cat <<'USAGE'
usage: train_packaged_back_end.sh [--nj N] [--other-voices DATA] [--leave-out KIND] WORK DATA...

Train the back end and calibration that `farvoice new` uses, into WORK/packaged/neural_back_end.npz.
Each DATA is a Kaldi data directory, a folder with a subfolder for each speaker, or a table of speaker and path.
The package's copy is src/farvoice/systems/neural_back_end.npz; the text file beside it lists its data.

--other-voices DATA   other kinds of voice, such as children and speakers of another language
--leave-out KIND      train without one kind of distortion: filter, overload, codec or processing
USAGE
  [[ ${1:-} == --help || ${1:-} == -h ]]
  exit
fi
work=$1
shift

step() { "$(dirname -- "$0")/../steps/$1.sh" ${jobs[@]+"${jobs[@]}"} "${@:2}"; }

step prepare_data "$work/data" "$@"
step import_networks "$work/extractor"
step extract_training_embeddings --training-minutes 60 "$work/extractor" "$work/data" "$work/xvectors"
if [ -n "$other_voices" ]; then
  step prepare_data "$work/other-data" "$other_voices"
  step extract_training_embeddings --training-minutes 20 "$work/extractor" "$work/other-data" "$work/other-xvectors"
fi
step train_back_end --cohort true ${other_voices:+--other-voices "$work/other-xvectors"} \
  ${leave_out:+--leave-out "$leave_out"} "$work/xvectors" "$work/back-end"
step package_back_end "$work/extractor" "$work/back-end" "$work/packaged"
