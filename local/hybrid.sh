# shellcheck shell=bash disable=SC2154
# Paper 3: a background HMM of one general character finds the speech and normalises the speakers' GMM scores.
# Beside it: NAME-gmm normalises by a plain GMM of as many Gaussians, and hybrid-energy segments by energy.

# The study's variants of each size and topology form a chain, each grown from the one before.
# for_each_variant FUNCTION calls FUNCTION STATES TOPOLOGY GAUSSIANS.
for_each_variant() {
  local states form gaussians
  for states in ${study_states[@]+"${study_states[@]}"}; do
    for form in "${study_topologies[@]}"; do
      for ((gaussians = 1; gaussians <= study_gauss; gaussians++)); do "$1" "$states" "$form" "$gaussians"; done
    done
  done
}

grow_hmm() {
  local init=()
  if (($3 > 1)); then init=(--init "$exp/hmm/$1-$2-$(($3 - 1))"); fi
  step train_background_hmm --hmm-states "$1" --topology "$2" --hmm-gauss "$3" ${init[@]+"${init[@]}"} \
    "$feats/$train" "$exp/hmm/$1-$2-$3"
}

hmm=$exp/hmm/$hmm_states-$topology-$hmm_gauss

train_background() {
  local size
  for ((size = 1; size <= hmm_gauss; size++)); do grow_hmm "$hmm_states" "$topology" "$size"; done
  step segment "$hmm" "$feats/$train" "$data/segmented/$train" --audio "$data/$train"
  step train_ubm --num-gauss $((hmm_states * hmm_gauss)) "$exp/plain" "$data/segmented/$train"
  step train_ubm --num-gauss $((hmm_states * hmm_gauss)) "$exp/plain-energy" "$feats/$train"
  for_each_variant grow_hmm
}

enroll_variant() {
  step make_hybrid_system "study-$1-$2-$3" "$exp/hmm/$1-$2-$3" "$feats/enroll" "$exp/study/$1-$2-$3/system"
  step enroll "$exp/study/$1-$2-$3/system" "$feats/enroll" "$exp/study/$1-$2-$3/speakers"
}

enroll_speakers() {
  step segment "$hmm" "$feats/enroll" "$data/segmented/enroll" --audio "$data/enroll"
  step make_hybrid_system hybrid "$hmm" "$feats/enroll" "$exp/hybrid/system" --plain "$exp/plain/final.dubm"
  step make_hybrid_system hybrid-energy "$hmm" "$feats/enroll" "$exp/hybrid-energy/system" \
    --plain "$exp/plain-energy/final.dubm" --by-energy true
  enroll_system "$exp/hybrid" "$feats/enroll"
  enroll_system "$exp/hybrid-energy" "$feats/enroll"
  for_each_variant enroll_variant
}

segment_test() { step segment "$hmm" "$feats/test/$1/asis" "$data/segmented/test/$1" --audio "$data/test/$1"; }
score_study() { step score --room asis -- "$2" "$feats/test/$1" "$1" "$work/exp/scores"; }
score_variant() { for_each_test score_study "$exp/study/$1-$2-$3/speakers"; }

score_tests() {
  for_each_test segment_test
  for_each_test score_system "$exp/hybrid"
  for_each_test score_system "$exp/hybrid-energy"
  for_each_variant score_variant
}
