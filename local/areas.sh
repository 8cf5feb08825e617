# shellcheck shell=bash disable=SC2154
# Paper 1: position-dependent CMN, with speaker GMMs and syllable HMMs. Stream 0 is MFCC and stream 1 mel-LPC.
# Beyond it: the area estimated by the array, beamforming towards it, and the HMMs on MFCC.

methods=(none cmn picmn pdcmn)
has_array() { [ -f "$exp/means/array.npz" ]; }

prepare_data() {
  copy_data
  step check_text "$data/$train"
  step hold_out "$data/enroll" "$data/alpha"
}

array_features() { step make_array_features -- "$exp/means" "$data/test/$1" "$feats/test/$1" "$feats/array/$1"; }

estimate_means() {
  step estimate_area_means --array "$beyond_paper" \
    "$exp/conditions" "$data/$train" "$feats/$train" "$data/enroll" "$data/$calibration_set" "$exp/means"
  if has_array; then for_each_test array_features; fi
}

train_background() {
  step train_ubm --stream 0 "$exp/ubm" "$feats/$train"
  step train_syllable_hmms --stream 1 "$feats/$train" "$exp/hmm"
  step train_syllable_hmms --stream 1 --cmn "$exp/means" "$feats/$train" "$exp/hmm-cmn"
  if $beyond_paper; then step train_syllable_hmms --stream 0 "$feats/$train" "$exp/hmm-mfcc"; fi
}

# make_system DIR METHOD HMMS [OPTION...]
make_system() {
  step make_areas_system "${@:4}" "$2" "$exp/means" "$exp/ubm/final.dubm" "$exp/$3" "$feats/enroll" "$exp/$1/system"
}

# Table 3: enrol on part of the enrolment speech, and play the rest from each area.
fit_alphas() {
  features alpha/kept alpha/kept
  features alpha/held alpha/held --conditions "$exp/conditions" --only mean
  make_system alpha pdcmn hmm
  step enroll "$exp/alpha/system" "$feats/alpha/kept" "$exp/alpha/speakers"
  step score --trials "" "$exp/alpha/speakers" "$feats/alpha/held" held "$exp/alpha/scores"
  step sweep_alpha "$exp/conditions" "$exp/alpha/scores" held "$exp/alpha/fit"
}

enroll_speakers() {
  local method alphas=()
  if [ -f "$data/alpha/held/utt2spk" ] && (($(wc -l <"$exp/conditions/conditions") > 1 + ${#snr[@]})); then
    fit_alphas
    alphas=(--alphas "$exp/alpha/fit/alpha.npz")
  fi
  make_system none none hmm
  make_system cmn cmn hmm-cmn
  make_system picmn picmn hmm
  make_system pdcmn pdcmn hmm ${alphas[@]+"${alphas[@]}"}
  if $beyond_paper; then
    make_system mfcc pdcmn hmm-mfcc --stream 0
    methods+=(mfcc)
  fi
  if has_array; then
    make_system located located hmm
    make_system array array hmm-mfcc --stream 0
    methods+=(located array)
  fi
  for method in "${methods[@]}"; do enroll_system "$exp/$method" "$feats/enroll"; done
}

score_test() {
  local method
  for method in "${methods[@]}"; do score_system "$1" "$exp/$method"; done
  if $beyond_paper; then score_system "$1" "$exp/mfcc"; fi
  if has_array; then
    for method in located array; do test_feats=$feats/array/$1/$method score_system "$1" "$exp/$method"; done
  fi
  step sweep_alpha -- "$exp/conditions" "$work/exp/scores" "$1" "$exp/alpha-curve/$1"
}

score_tests() { for_each_test score_test; }
