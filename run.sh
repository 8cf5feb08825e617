#!/usr/bin/env bash
# farvoice: speaker identification and verification across a reverberant room.
#
#   ./run.sh                                     every experiment, on a toy corpus
#   ./run.sh --enroll DIR --test DIR [--background DIR]        the best system, on your speech
#   ./run.sh --config conf/rooms.conf --enroll DIR --test DIR --test-rooms rooms.tsv
#   ./run.sh ... --stage 4                       redo stage 4 and later; without --stage, a run resumes
#   ./run.sh --help                              every option
#
# Each experiment is wired in local/EXPERIMENT.sh, which defines the functions named below.
# `step NAME ...` runs steps/NAME.sh with the run's options. A step whose output is up to date does nothing.
set -euo pipefail

. "$(dirname "${BASH_SOURCE[0]}")/path.sh"
. "$FARVOICE_RECIPE/utils/session.sh"  # parses the options; defines stage, step and for_each_experiment
. "$FARVOICE_RECIPE/cmd.sh"

if stage 0 "data" "$data_cmd"; then
  # Check all input, and copy its lists to data/EXPERIMENT/{enroll,background,test/NAME}.
  for_each_experiment prepare_data
fi

if stage 1 "rooms" "$rooms_cmd"; then
  # Measured or simulated responses: the test conditions, and the rooms that training speech is played through.
  for_each_experiment make_rooms
fi

if stage 2 "features" "$features_cmd"; then
  # Cepstra and a VAD. Speech is reverberated on the way, so only the features are stored.
  for_each_experiment make_features
fi

if stage 3 "area means" "$means_cmd"; then
  # What a room or area does to the cepstral mean, from calibration speech. No test speech is used.
  for_each_experiment estimate_means
fi

if stage 4 "background models" "$background_cmd"; then
  # UBMs and HMMs by EM: jobs accumulate statistics, which are summed for each update.
  for_each_experiment train_background
fi

if stage 5 "speaker models" "$speakers_cmd"; then
  # Enrol each speaker, set thresholds, and leave a recogniser in exp/models/SYSTEM.
  for_each_experiment enroll_speakers
fi

if stage 6 "scores" "$scores_cmd"; then
  # exp/scores/SYSTEM/TEST/CONDITION/scores
  for_each_experiment score_tests
fi

if stage 7 "report" "$report_cmd" && ((${#test[@]})); then
  # exp/report/{results.tsv,RESULTS.md,index.html}
  step make_report "$work"
fi
