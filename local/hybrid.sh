# shellcheck shell=bash disable=SC2154
# Paper 3: a background HMM of one general character finds the speech and normalises the speakers' GMM scores.
# Beside it: NAME-gmm normalises by a plain GMM of as many Gaussians, and hybrid-energy segments by energy.
#
#   ./run.sh --config conf/hybrid.conf --background DIR --enroll DIR --test DIR

# An HMM is named STATES-TOPOLOGY-GAUSSIANS. $variants are those of the paper's study, if --study-states asks for it.
hmm=$exp/hmm/$hmm_states-$topology-$hmm_gauss
variants=()
for states in ${study_states[@]+"${study_states[@]}"}; do
  for form in "${study_topologies[@]}"; do
    for ((size = 1; size <= study_gauss; size++)); do variants+=("$states-$form-$size"); done
  done
done

# grow_hmm STATES-TOPOLOGY-GAUSSIANS: starts from the HMM that has one Gaussian fewer in each state.
grow_hmm() {
  local shape=${1%-*} size=${1##*-} smaller=
  if ((size > 1)); then smaller=$exp/hmm/$shape-$((size - 1)); fi
  step train_background_hmm --hmm-states "${shape%%-*}" --topology "${shape#*-}" --hmm-gauss "$size" \
    ${smaller:+--init "$smaller"} "$feats/$train" "$exp/hmm/$1"
}

if stage 0 "data" "$data_cmd"; then
  copy_data
fi

if stage 1 "rooms" "$rooms_cmd"; then
  make_test_conditions "$exp/conditions"
fi

if stage 2 "features" "$features_cmd"; then
  plain_features
fi

if stage 4 "background models" "$background_cmd"; then
  for ((size = 1; size <= hmm_gauss; size++)); do grow_hmm "$hmm_states-$topology-$size"; done
  step segment "$hmm" "$feats/$train" "$data/segmented/$train" --audio "$data/$train"
  step train_ubm --num-gauss $((hmm_states * hmm_gauss)) "$exp/plain" "$data/segmented/$train"
  step train_ubm --num-gauss $((hmm_states * hmm_gauss)) "$exp/plain-energy" "$feats/$train"
  for variant in ${variants[@]+"${variants[@]}"}; do grow_hmm "$variant"; done
fi

if stage 5 "speaker models" "$speakers_cmd"; then
  step segment "$hmm" "$feats/enroll" "$data/segmented/enroll" --audio "$data/enroll"
  step make_hybrid_system hybrid "$hmm" "$feats/enroll" "$exp/hybrid/system" --plain "$exp/plain/final.dubm"
  step make_hybrid_system hybrid-energy "$hmm" "$feats/enroll" "$exp/hybrid-energy/system" \
    --plain "$exp/plain-energy/final.dubm" --by-energy true
  enroll_system "$exp/hybrid" "$feats/enroll"
  enroll_system "$exp/hybrid-energy" "$feats/enroll"
  for variant in ${variants[@]+"${variants[@]}"}; do
    step make_hybrid_system "study-$variant" "$exp/hmm/$variant" "$feats/enroll" "$exp/study/$variant/system"
    step enroll "$exp/study/$variant/system" "$feats/enroll" "$exp/study/$variant/speakers"
  done
fi

if stage 6 "scores" "$scores_cmd"; then
  for name in ${test_names[@]+"${test_names[@]}"}; do
    step segment "$hmm" "$feats/test/$name/asis" "$data/segmented/test/$name" --audio "$data/test/$name"
    score_system "$name" "$exp/hybrid"
    score_system "$name" "$exp/hybrid-energy"
    for variant in ${variants[@]+"${variants[@]}"}; do
      step score --room asis -- "$exp/study/$variant/speakers" "$feats/test/$name" "$name" "$scores"
    done
  done
fi

if $makes_report && stage 7 "report" "$report_cmd"; then
  step make_report "$work"
fi
