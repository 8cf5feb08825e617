# shellcheck shell=bash disable=SC2154
# The system `plain`, which the report shows beside `neural`: the same network as its makers use it. It hears all the
# frames of one microphone, enrols the speech as it is given, and scores by a cosine. run.sh calls one function a stage.

plain=$exp/plain

plain_network_features() {
  local name options=(--extractor "$plain/extractor" --write-audio false ${layout:+--layout "$layout"})
  step make_features "${options[@]}" "$data/enroll" "$data/plain/feats/enroll"
  for name in "${test_names[@]}"; do
    step make_features "${options[@]}" --conditions "$exp/conditions" "$data/test/$name" "$data/plain/feats/test/$name"
  done
}

plain_network_embeddings() {
  local name
  step extract_embeddings --pieces true "$plain/extractor" "$data/plain/feats/enroll" "$data/plain/xvectors/enroll"
  for name in "${test_names[@]}"; do
    step extract_embeddings "$plain/extractor" "$data/plain/feats/test/$name" "$data/plain/xvectors/test/$name"
  done
}

plain_network_speakers() {
  step make_embedding_system --extractor "$plain/extractor" plain "$data/plain/xvectors/enroll" "$plain/system"
  step enroll "$plain/system" "$data/plain/xvectors/enroll" "$plain/speakers"
}

plain_network_scores() {
  local name
  for name in "${test_names[@]}"; do step score -- "$plain/speakers" "$data/plain/xvectors/test/$name" "$name" "$scores"; done
}
