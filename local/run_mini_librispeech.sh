#!/usr/bin/env bash
set -euo pipefail
here=$(dirname -- "$0")

if (($# == 0)) || [[ $1 == -* ]]; then
  cat <<'USAGE'
usage: run_mini_librispeech.sh DIR [--url URL] [run.sh's options]

Download mini LibriSpeech into DIR, and run the recipe on it there, through two simulated rooms.
The same command resumes the download and the run. --url names a mirror of OpenSLR's resource 31.
USAGE
  [[ ${1:-} == --help || ${1:-} == -h ]]
  exit
fi
dir=$1 mirror=()
shift
if [ "${1:-}" = --url ]; then
  mirror=(--url "${2:-}")
  shift 2
fi

"$here/download_mini_librispeech.sh" ${mirror[@]+"${mirror[@]}"} "$dir/download"
"$here/prepare_librispeech.sh" --background-utts 0 --enroll-utts 5 "$dir/download" "$dir/corpus"
exec "$here/../run.sh" --work "$dir" --background "$dir/corpus/background" --enroll "$dir/corpus/enroll" \
  --test "$dir/corpus/test" --test-rooms "$here/../conf/toy-rooms.tsv" "$@"
