# shellcheck shell=bash disable=SC2034,SC2154
# What the experiments share. run.sh sources this before the stages of any experiment.

# Without --enroll, the run is on the toy corpus, with small models.
toy=false
if [ -z "$enroll" ]; then
  toy=true
  enroll=$work/data/toy/enroll
  background=("$work/data/toy/background")
  test=("$work/data/toy/test")
  test_names=("toy-$test_conditions")
  default_options --lexicon "$work/data/toy/lexicon.txt" --test-rooms "$FARVOICE_RECIPE/conf/toy-rooms.tsv" \
    --impostor-tests 14 --calibration-seconds 15 --training-minutes 3 --num-rooms 3 --unit-gauss 2 --flat-passes 5
fi

# $train is the set that background models are trained on. Without other people's speech, it is the enrolment.
if ((${#background[@]})); then has_background=true train=background; else has_background=false train=enroll; fi

# What every make_features is told: the HMM for --vad hmm and, in a room with areas, where the microphones are.
layout=
if [ "$test_conditions" = areas ]; then layout=$exp/conditions; fi
hearing=(--segmenter "$exp/segmenter" ${layout:+--layout "$layout"})

# for_each_test FUNCTION ARGUMENT...: calls FUNCTION NAME ARGUMENT... for each test set.
for_each_test() {
  local name
  for name in ${test_names[@]+"${test_names[@]}"}; do "$1" "$name" "${@:2}"; done
}

# Copies --calibration, and checks the copied sets against one another.
check_data() {
  if [ -n "$calibration" ]; then step prepare_data "$data/calibration" "$calibration"; fi
  step check_enrolment "$data/enroll"
  local name copies=()
  for name in ${test_names[@]+"${test_names[@]}"}; do copies+=("$data/test/$name"); done
  if ((${#copies[@]})); then
    step check_tests "$data/enroll" "${copies[@]}"
    step check_overlap ${background[0]:+--background "$data/background"} "$data/overlap" "$data/enroll" "${copies[@]}"
  fi
}

# Stage 0 of the papers' experiments: $data/enroll, $data/background and $data/test/NAME.
copy_data() {
  local n
  if $toy; then step make_toy "$work/data/toy"; fi
  step prepare_data "$data/enroll" "$enroll"
  if $has_background; then step prepare_data "$data/background" "${background[@]}"; fi
  for ((n = 0; n < ${#test[@]}; n++)); do step prepare_data "$data/test/${test_names[n]}" "${test[n]}"; done
  check_data
}

# make_test_conditions OUT: the rooms of --test-rooms, or the areas of one room.
make_test_conditions() {
  local name
  if [ "$test_conditions" = rooms ]; then
    if [ -n "$positions" ]; then fail "--positions needs --test-conditions areas"; fi
    step make_test_rooms "$1"
  else
    if [ -n "$test_rooms" ]; then fail "--test-rooms needs --test-conditions rooms"; fi
    step make_areas "$1"
    if [ -n "$calibration" ]; then step check_recordings "$1" "$data/calibration"; fi
    for name in ${test_names[@]+"${test_names[@]}"}; do step check_recordings "$1" "$data/test/$name"; done
  fi
}

# --vad hmm: paper 3's background model must exist before the features that it segments.
train_segmenter() {
  if [ "$vad" = hmm ]; then
    step make_features --stream "$FARVOICE_RECIPE/conf/hybrid-mfcc.conf" "$data/$train" "$feats/segmenter"
    step train_background_hmm "$feats/segmenter" "$exp/segmenter"
  fi
}

# features SET OUT [OPTION...]: from $data/SET to $feats/OUT.
features() { step make_features "${hearing[@]}" "$data/$1" "$feats/$2" "${@:3}"; }
test_features() { features "test/$1" "test/$1" --conditions "$exp/conditions" --check-speech true; }

# Stage 2 of the papers' experiments: the close-talking sets, and each test set under each condition.
plain_features() {
  train_segmenter
  features enroll enroll
  if $has_background; then features background background; fi
  for_each_test test_features
}

# Sets $back_end to the directory of a network's back end: its own, one to train on --background, or nothing.
find_back_end() {
  back_end=
  if [ -f "$exp/extractor/back_end.npz" ]; then
    back_end=$exp/extractor
  elif $has_background; then
    back_end=$exp/back-end
  fi
}

# find_thresholds DIR: sets $thresholds to the directory that holds those of the system in DIR, or to nothing.
find_thresholds() {
  thresholds=
  if [ -f "$1/system/calibration.npz" ]; then
    thresholds=$1/system
  elif $has_background; then
    thresholds=$1/calibration
  fi
}

# set_thresholds DIR: the same, and measures them on the background speakers unless training has set them.
set_thresholds() {
  find_thresholds "$1"
  if [ "$thresholds" = "$1/calibration" ]; then step calibrate "$1/speakers" "$data/background" "$thresholds"; fi
}

# enroll_system DIR FEATURES [SUFFIX]: from the system in DIR/system to exp/models/SYSTEM.
enroll_system() {
  step enroll --audio "$data/enroll" --decoys "$feats/decoys" "$1/system" "$2" "$1/speakers"
  set_thresholds "$1"
  step export_models ${thresholds:+--calibration "$thresholds"} --suffix="${3:-}" "$1/speakers" "$work/exp/models"
}

# score_system TEST DIR [OPTION...]: to exp/scores/SYSTEM/TEST. $test_feats may name other features of the test set.
test_feats=
score_system() {
  find_thresholds "$2"
  step score ${thresholds:+--calibration "$thresholds"} "${@:3}" \
    -- "$2/speakers" "${test_feats:-$feats/test/$1}" "$1" "$scores"
}
