# shellcheck shell=bash disable=SC2154
# Paper 1: position-dependent CMN, with speaker GMMs and syllable HMMs. Stream 0 is MFCC and stream 1 mel-LPC.
# Beyond it: the area estimated by the array, beamforming towards it, the HMMs on MFCC, and models for noise.
#
#   ./run.sh --config conf/areas.conf --background DIR --lexicon FILE --enroll DIR --test DIR

has_array() { [ -f "$exp/means/array.npz" ]; }

# make_system DIR METHOD HMMS [OPTION...]
make_system() {
  step make_areas_system --background "$feats/train-copies" "${@:4}" \
    "$2" "$exp/means" "$exp/ubm/final.dubm" "$exp/$3" "$feats/enroll-copies" "$exp/$1/system"
}

# enrolment_features SET OUT: the speech as it is, and a noisy copy.
enrolment_features() { features "$@" --conditions "$exp/copies" --only enrolment; }

if stage 0 "data" "$data_cmd"; then
  copy_data
  step check_text "$data/$train"
  step hold_out "$data/enroll" "$data/alpha"
fi

if stage 1 "rooms" "$rooms_cmd"; then
  make_test_conditions "$exp/conditions"
  step make_speech_copies "$exp/copies"
fi

if stage 2 "features" "$features_cmd"; then
  train_segmenter
  enrolment_features enroll enroll-copies
  features "$train" train-copies --conditions "$exp/copies"
  for_each_test test_features
fi

if stage 3 "area means" "$means_cmd"; then
  # What each area does to the cepstral mean, from calibration speech. No test speech is used.
  if [ -n "$calibration" ]; then calibration_set=calibration; else calibration_set=enroll; fi
  step estimate_area_means --array "$beyond_paper" --array-stream "$FARVOICE_RECIPE/conf/areas-array.conf" \
    "$exp/conditions" "$data/$train" "$feats/train-copies/close" "$data/enroll" "$data/$calibration_set" "$exp/means"
  if has_array; then
    step make_speech_copies --array true "$exp/array/copies"
    features enroll array-enroll --extractor "$exp/means" --conditions "$exp/array/copies"
    features "$train" array-train --extractor "$exp/means" --conditions "$exp/array/copies"
    for name in ${test_names[@]+"${test_names[@]}"}; do
      step make_array_features -- "$exp/means" "$data/test/$name" "$feats/test/$name" "$feats/array/$name"
    done
  fi
fi

if stage 4 "background models" "$background_cmd"; then
  step train_ubm --stream 0 "$exp/ubm" "$feats/train-copies/close"
  if has_array; then step train_ubm --stream 0 "$exp/array/ubm" "$feats/array-train/close"; fi
  step train_syllable_hmms --stream 1 "$feats/train-copies/rooms" "$exp/hmm"
  step train_syllable_hmms --stream 1 --cmn "$exp/means" "$feats/train-copies/rooms" "$exp/hmm-cmn"
  if $beyond_paper; then step train_syllable_hmms --stream 0 "$feats/train-copies/rooms" "$exp/hmm-mfcc"; fi
fi

if stage 5 "speaker models" "$speakers_cmd"; then
  # Table 3, each area's weight between GMM and HMM: enrol on part of the enrolment speech, and play the rest from there.
  alphas=
  if [ -f "$data/alpha/held/utt2spk" ] && (($(wc -l <"$exp/conditions/conditions") > 1 + ${#snr[@]})); then
    enrolment_features alpha/kept alpha/kept-copies
    features alpha/held alpha/held --conditions "$exp/conditions" --only mean
    make_system alpha pdcmn hmm
    step enroll "$exp/alpha/system" "$feats/alpha/kept-copies" "$exp/alpha/speakers"
    step score --trials "" "$exp/alpha/speakers" "$feats/alpha/held" held "$exp/alpha/scores"
    step sweep_alpha "$exp/conditions" "$exp/alpha/scores" held "$exp/alpha/fit"
    alphas=$exp/alpha/fit/alpha.npz
  fi

  methods=(none cmn picmn pdcmn) array_methods=()
  make_system none none hmm
  make_system cmn cmn hmm-cmn
  make_system picmn picmn hmm
  make_system pdcmn pdcmn hmm ${alphas:+--alphas "$alphas"}
  if $beyond_paper; then
    make_system mfcc pdcmn hmm-mfcc --stream 0
    methods+=(mfcc)
  fi
  if has_array; then
    make_system located located hmm
    step make_areas_system --background "$feats/array-train" --stream 1 \
      array "$exp/means" "$exp/array/ubm/final.dubm" "$exp/hmm-mfcc" "$feats/array-enroll" "$exp/array/system"
    array_methods=(located array)
  fi
  for method in "${methods[@]}"; do enroll_system "$exp/$method" "$feats/enroll-copies"; done
  if has_array; then
    enroll_system "$exp/located" "$feats/enroll-copies"
    enroll_system "$exp/array" "$feats/array-enroll"
  fi
fi

if stage 6 "scores" "$scores_cmd"; then
  for name in ${test_names[@]+"${test_names[@]}"}; do
    for method in "${methods[@]}"; do score_system "$name" "$exp/$method"; done
    for method in ${array_methods[@]+"${array_methods[@]}"}; do
      test_feats=$feats/array/$name/$method score_system "$name" "$exp/$method"
    done
    step sweep_alpha -- "$exp/conditions" "$scores" "$name" "$exp/alpha-curve/$name"
  done
fi

if $makes_report && stage 7 "report" "$report_cmd"; then
  step make_report "$work"
fi
