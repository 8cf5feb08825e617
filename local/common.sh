# shellcheck shell=bash disable=SC2034,SC2154
# What the experiments share. This is sourced before each local/EXPERIMENT.sh, which may replace any function.

data=$work/data/$experiment
feats=$data/feats
exp=$work/exp/$experiment

toy=false test_feats=
if [ -z "$enroll" ]; then
  toy=true
  enroll=$work/data/toy/enroll
  background=("$work/data/toy/background")
  test=("$work/data/toy/test")
  test_names=("toy-$test_conditions")
  ask default --lexicon "$work/data/toy/lexicon.txt" --test-rooms "$FARVOICE_RECIPE/conf/toy-rooms.tsv" \
    --impostor-tests 14 --calibration-seconds 15 --training-minutes 3 --num-rooms 3 --unit-gauss 2 --flat-passes 5
fi

# The set that background models are trained on. Without other people's speech, it is the enrolment.
if ((${#background[@]})); then train=background; else train=enroll; fi

if [ -n "$calibration" ]; then calibration_set=calibration; else calibration_set=enroll; fi
layout=()
if [ "$test_conditions" = areas ]; then layout=(--layout "$exp/conditions"); fi

# for_each_test FUNCTION ARGUMENT...: calls FUNCTION NAME ARGUMENT... for each test set.
for_each_test() {
  local name
  for name in ${test_names[@]+"${test_names[@]}"}; do "$1" "$name" "${@:2}"; done
}

copy_data() {
  local n copies=()
  if $toy; then step make_toy "$work/data/toy"; fi
  step prepare_data "$data/enroll" "$enroll"
  if [ $train = background ]; then step prepare_data "$data/background" "${background[@]}"; fi
  if [ -n "$calibration" ]; then step prepare_data "$data/calibration" "$calibration"; fi
  for ((n = 0; n < ${#test[@]}; n++)); do
    copies+=("$data/test/${test_names[n]}")
    step prepare_data "${copies[n]}" "${test[n]}"
  done
  step check_enrolment "$data/enroll"
  if ((${#test[@]})); then
    step check_tests "$data/enroll" "${copies[@]}"
    step check_overlap ${background[0]:+--background "$data/background"} "$data/overlap" "$data/enroll" "${copies[@]}"
  fi
}

check_test() { step check_recordings "$exp/conditions" "$data/test/$1"; }

make_test_conditions() {
  if [ "$test_conditions" = rooms ]; then
    if [ -n "$positions" ]; then fail "--positions needs --test-conditions areas"; fi
    step make_test_rooms "$exp/conditions"
  else
    if [ -n "$test_rooms" ]; then fail "--test-rooms needs --test-conditions rooms"; fi
    step make_areas "$exp/conditions"
    if [ -n "$calibration" ]; then step check_recordings "$exp/conditions" "$data/calibration"; fi
    for_each_test check_test
  fi
}

# --vad hmm: paper 3's background model must exist before the features that it segments.
train_segmenter() {
  if [ "$vad" = hmm ]; then
    step make_features --stream "$FARVOICE_RECIPE/conf/hybrid-mfcc.conf" "$data/$train" "$feats/segmenter"
    step train_background_hmm "$feats/segmenter" "$exp/segmenter"
  fi
}

# features SET OUT [OPTION...]
features() {
  step make_features --segmenter "$exp/segmenter" ${layout[@]+"${layout[@]}"} "$data/$1" "$feats/$2" "${@:3}"
}
test_features() { features "test/$1" "test/$1" --check-speech true --conditions "$exp/conditions"; }

# The close-talking sets, and each test set under each condition.
plain_features() {
  train_segmenter
  features enroll enroll
  if [ $train = background ]; then features background background; fi
  for_each_test test_features
}

# Sets $learnt to the options that name the thresholds and the site of the system in directory $1.
learnt_for() {
  learnt=()
  if [ -f "$1/system/calibration.npz" ]; then
    learnt=(--calibration "$1/system")
  elif [ "$train" = background ]; then
    learnt=(--calibration "$1/calibration")
  fi
  if [ -n "$site" ] && [ "$experiment" = robust ]; then learnt+=(--site "$1/site"); fi
}

# enroll_system DIR FEATURES [SUFFIX]: from the system in DIR/system to exp/models/SYSTEM.
enroll_system() {
  step enroll "$1/system" "$2" "$1/speakers"
  if [ "$train" = background ] && [ ! -f "$1/system/calibration.npz" ]; then
    step calibrate "$1/speakers" "$data/background" "$1/calibration"
  fi
  learnt_for "$1"
  step export_models ${learnt[@]+"${learnt[@]}"} --suffix="${3:-}" "$1/speakers" "$work/exp/models"
}

# score_system TEST DIR [OPTION...]
score_system() {
  learnt_for "$2"
  step score ${learnt[@]+"${learnt[@]}"} "${@:3}" -- "$2/speakers" "${test_feats:-$feats/test/$1}" "$1" "$work/exp/scores"
}

prepare_data() { copy_data; }
make_rooms() { make_test_conditions; }
make_features() { plain_features; }
estimate_means() { :; }
