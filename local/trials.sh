# shellcheck shell=bash disable=SC2154
# A published trial list with the pretrained network, as x-vector recipes run one: every recording is embedded once,
# even if it is both a model and a test. The systems are `back-end`, which scores as `neural` does, and `cosine`.
# Models are not heard in rooms or measured with decoys, so no recogniser is left.
#
#   ./run.sh --config conf/trials.conf --enroll DIR --test DIR --trials FILE

if ((group > 1)) || [ "$test_conditions" = areas ]; then
  fail "the trials experiment embeds each recording alone; for --group or areas, use conf/neural.conf"
fi

if stage 0 "data" "$data_cmd"; then
  copy_data
  sets=("$data/enroll")
  for name in ${test_names[@]+"${test_names[@]}"}; do sets+=("$data/test/$name"); done
  step merge_audio "$data/all" "${sets[@]}"
  step import_networks "$exp/extractor"
fi

if stage 1 "rooms" "$rooms_cmd"; then
  make_test_conditions "$exp/conditions"
fi

if stage 2 "features" "$features_cmd"; then
  features all all --extractor "$exp/extractor" --conditions "$exp/conditions" --check-speech true
fi

if stage 3 "embeddings" "$means_cmd"; then
  step extract_embeddings "$exp/extractor" "$feats/all" "$xvectors/all"
  step select_embeddings "$data/all" "$xvectors/all/asis" "$data/enroll" "$xvectors/enroll"
  for name in ${test_names[@]+"${test_names[@]}"}; do
    step select_embeddings "$data/all" "$xvectors/all" "$data/test/$name" "$xvectors/test/$name"
  done
  find_back_end
  if [ "$back_end" = "$exp/back-end" ]; then
    step extract_training_embeddings "$exp/extractor" "$data/background" "$xvectors/train"
  fi
fi

if stage 4 "back end" "$background_cmd"; then
  if [ "$back_end" = "$exp/back-end" ]; then step train_back_end --cohort true "$xvectors/train" "$back_end"; fi
fi

if stage 5 "speaker models" "$speakers_cmd"; then
  systems=(cosine ${back_end:+back-end})
  step make_embedding_system --extractor "$exp/extractor" cosine "$xvectors/enroll" "$exp/systems/cosine/system"
  if [ -n "$back_end" ]; then
    step make_embedding_system --extractor "$exp/extractor" --back-end "$back_end" \
      back-end "$xvectors/enroll" "$exp/systems/back-end/system"
  fi
  for name in "${systems[@]}"; do step enroll "$exp/systems/$name/system" "$xvectors/enroll" "$exp/systems/$name/speakers"; done
fi

if stage 6 "scores" "$scores_cmd"; then
  for name in "${systems[@]}"; do
    has_background=false find_thresholds "$exp/systems/$name"  # only those that training has set
    for set in ${test_names[@]+"${test_names[@]}"}; do
      step score ${thresholds:+--calibration "$thresholds"} -- "$exp/systems/$name/speakers" "$xvectors/test/$set" "$set" "$scores"
    done
  done
fi

if $makes_report && stage 7 "report" "$report_cmd"; then
  step make_report "$work"
fi
