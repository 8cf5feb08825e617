# shellcheck shell=bash disable=SC2154
# The best system: log-covariance embeddings of three front ends, with rooms and noise projected out.

prepare_data() {
  copy_data
  if [ -n "$site" ]; then
    step prepare_data "$data/site-all" "$site"
    step sample_data "$data/site-all" "$site_seconds" "$data/site"
  fi
}

make_rooms() {
  make_test_conditions
  step make_enrolment_conditions "$exp/enrolment"
}

make_features() {
  train_segmenter
  features enroll enroll --conditions "$exp/enrolment"
  if [ -n "$site" ]; then features site site --conditions "$exp/conditions"; fi
  for_each_test test_features
}

xvectors=$data/xvectors

embed_test() { step extract_embeddings "$exp/extractor" "$feats/test/$1" "$xvectors/test/$1"; }

train_background() {
  local others=false
  if [ "$train" = background ]; then others=true; fi
  step train_extractor "$data/$train" "$feats/enroll" "$exp/extractor"
  step extract_training_embeddings "$exp/extractor" "$data/$train" "$xvectors/train"
  step train_back_end --cohort $others "$xvectors/train" "$exp/back-end"
}

enroll_speakers() {
  step extract_embeddings --pieces true "$exp/extractor" "$feats/enroll" "$xvectors/enroll"
  step make_embedding_system --extractor "$exp/extractor" --back-end "$exp/back-end" robust "$xvectors/enroll" "$exp/robust/system"
  if [ -n "$site" ]; then
    step extract_embeddings --pieces true "$exp/extractor" "$feats/site" "$xvectors/site"
    step learn_site "$exp/robust/system" "$xvectors/site" "$exp/robust/site"
  fi
  enroll_system "$exp/robust" "$xvectors/enroll"
  if [ -n "$embeddings" ]; then
    step import_embeddings "$embeddings/enroll" "$feats/enroll/close" "$data/embeddings/enroll"
    step make_embedding_system embeddings "$data/embeddings/enroll" "$exp/embeddings/system"
    step enroll "$exp/embeddings/system" "$data/embeddings/enroll" "$exp/embeddings/speakers"
  fi
}

score_test() {
  local joining=(${fuse[@]+"${fuse[@]}"})
  embed_test "$1"
  test_feats=$xvectors/test/$1 score_system "$1" "$exp/robust"
  if [ -n "$embeddings" ]; then
    step import_embeddings "$embeddings/$1" "$feats/test/$1" "$data/embeddings/test/$1"
    step score -- "$exp/embeddings/speakers" "$data/embeddings/test/$1" "$1" "$work/exp/scores"
    joining+=(embeddings)
  fi
  if ((${#joining[@]})); then step fuse_scores -- "$work/exp/scores" "$1" robust "${joining[@]}"; fi
}

score_tests() { for_each_test score_test; }
