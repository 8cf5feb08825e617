#!/usr/bin/env bash
# farvoice: speaker identification and verification across a reverberant room.
#
#   ./run.sh                                     every experiment, on a toy corpus
#   ./run.sh --enroll DIR --test DIR [--background DIR]        the two systems below, on your speech
#   ./run.sh --config conf/rooms.conf --enroll DIR --test DIR --test-rooms rooms.tsv        a paper's experiment
#   ./run.sh ... --stage 4                       redo stage 4 and later; without --stage, a run resumes
#   ./run.sh --help                              the options
#
# This script is two experiments. The extractor of `neural` is a pretrained network; that of `robust` is trained here.
#
#   audio -> VAD -> extractor -> xvector.scp -> back end -> calibrated score -> decision
#
# `step NAME ...` runs steps/NAME.sh with the run's options. A step whose output is up to date does nothing.
# Each option is also a variable here: --site-seconds is $site_seconds.
# shellcheck disable=SC2154
set -euo pipefail

. "$(dirname "${BASH_SOURCE[0]}")/path.sh"
. "$FARVOICE_RECIPE/utils/session.sh"  # parses the options; defines `stage` and `step`
. "$FARVOICE_RECIPE/cmd.sh"

data=$work/data/$experiment
feats=$data/feats
xvectors=$data/xvectors
exp=$work/exp/$experiment
system=$exp/$experiment
scores=$work/exp/scores
. "$FARVOICE_RECIPE/local/common.sh"  # the toy corpus, $train, and the functions that all experiments share

# The papers' experiments, and your own, are scripts like this one: local/rooms.sh, local/hybrid.sh, local/areas.sh.
case $experiment in
  neural) neural=true ;;
  robust) neural=false ;;
  *) switch_to "local/$experiment.sh" ;;
esac

# With tests, `neural` is also compared with its network alone.
. "$FARVOICE_RECIPE/local/plain_network.sh"
if $neural && ((${#test[@]})); then with_plain=true; else with_plain=false; fi

if stage 0 "data" "$data_cmd"; then
  # Open every recording, and copy the lists into Kaldi data directories.
  if $toy; then step make_toy "$work/data/toy"; fi
  step prepare_data "$data/enroll" "$enroll"
  if $has_background; then step prepare_data "$data/background" "${background[@]}"; fi
  for ((n = 0; n < ${#test[@]}; n++)); do step prepare_data "$data/test/${test_names[n]}" "${test[n]}"; done
  if [ -n "$site" ]; then
    step prepare_data "$data/site-all" "$site"
    step sample_data "$data/site-all" "$site_seconds" "$data/site"
  fi
  check_data
  if $neural; then step import_networks --plain "$plain/extractor" "$exp/extractor"; fi
fi

if stage 1 "rooms" "$rooms_cmd"; then
  # The measured or simulated rooms that tests are played through, and those that enrolment speech is played through.
  make_test_conditions "$exp/conditions"
  step make_enrolment_conditions --neural "$neural" "$exp/enrolment"
fi

if stage 2 "features" "$features_cmd"; then
  # Features and a VAD, in feats.scp and vad.scp. Speech is reverberated on the way, so only the features are stored.
  # The network brings its own front end, and hears an array through a beam.
  if $neural; then hearing+=(--extractor "$exp/extractor" --beam true); else train_segmenter; fi
  step make_features "${hearing[@]}" --conditions "$exp/enrolment" "$data/enroll" "$feats/enroll"
  if [ -n "$site" ]; then step make_features "${hearing[@]}" --conditions "$exp/conditions" "$data/site" "$feats/site"; fi
  for name in ${test_names[@]+"${test_names[@]}"}; do
    step make_features "${hearing[@]}" --conditions "$exp/conditions" --check-speech true \
      "$data/test/$name" "$feats/test/$name"
  done
  if $with_plain; then plain_network_features; fi
fi

if stage 3 "embeddings" "$means_cmd"; then
  # The extractor turns the speech frames of each utterance into one vector, in xvector.scp.
  if ! $neural; then step train_extractor "$data/$train" "$feats/enroll" "$exp/extractor"; fi

  # The default network comes with a back end. Another has one trained on --background, or else a plain cosine.
  if $neural; then find_back_end; else back_end=$exp/back-end; fi
  if [ "$back_end" = "$exp/back-end" ]; then
    step extract_training_embeddings "$exp/extractor" "$data/$train" "$xvectors/train"
  fi

  step extract_embeddings --pieces true "$exp/extractor" "$feats/enroll" "$xvectors/enroll"
  if [ -n "$site" ]; then step extract_embeddings --pieces true "$exp/extractor" "$feats/site" "$xvectors/site"; fi
  for name in ${test_names[@]+"${test_names[@]}"}; do
    step extract_embeddings "$exp/extractor" "$feats/test/$name" "$xvectors/test/$name"
  done
  if $with_plain; then plain_network_embeddings; fi
fi

if stage 4 "back end" "$background_cmd"; then
  # The projection that removes rooms and noise and, from other people's speech, the cohort and the calibration.
  if [ "$back_end" = "$exp/back-end" ]; then step train_back_end --cohort "$has_background" "$xvectors/train" "$back_end"; fi
fi

if stage 5 "speaker models" "$speakers_cmd"; then
  # Enrol each speaker, set the thresholds, and leave a recogniser in exp/models.
  step make_embedding_system --extractor "$exp/extractor" ${back_end:+--back-end "$back_end"} \
    "$experiment" "$xvectors/enroll" "$system/system"
  step enroll --audio "$data/enroll" "$system/system" "$xvectors/enroll" "$system/speakers"
  if [ -n "$site" ]; then step learn_site "$system/system" "$xvectors/site" "$system/site"; fi
  set_thresholds "$system"
  step export_models ${thresholds:+--calibration "$thresholds"} ${site:+--site "$system/site"} \
    "$system/speakers" "$work/exp/models"
  if $with_plain; then plain_network_speakers; fi

  # --embeddings: another toolkit's xvector.scp files become a second system, which is fused with ours.
  if [ -n "$embeddings" ]; then
    step import_embeddings "$embeddings/enroll" "$feats/enroll/close" "$data/embeddings/enroll"
    step make_embedding_system embeddings "$data/embeddings/enroll" "$exp/embeddings/system"
    step enroll "$exp/embeddings/system" "$data/embeddings/enroll" "$exp/embeddings/speakers"
    fuse+=(embeddings)
  fi
fi

if stage 6 "scores" "$scores_cmd"; then
  # exp/scores/SYSTEM/TEST/CONDITION/{scores,decisions}
  if $with_plain; then plain_network_scores; fi
  for name in ${test_names[@]+"${test_names[@]}"}; do
    step score ${thresholds:+--calibration "$thresholds"} ${site:+--site "$system/site"} \
      -- "$system/speakers" "$xvectors/test/$name" "$name" "$scores"
    if [ -n "$embeddings" ]; then
      step import_embeddings "$embeddings/$name" "$feats/test/$name" "$data/embeddings/test/$name"
      step score -- "$exp/embeddings/speakers" "$data/embeddings/test/$name" "$name" "$scores"
    fi
    if ((${#fuse[@]})); then step fuse_scores -- "$scores" "$name" "$experiment" "${fuse[@]}"; fi
  done

  # --meetings: who spoke when, in exp/diarization/SYSTEM/rttm.
  if [ -n "$meetings" ]; then step diarize "$work/exp/models/$experiment" "$meetings" "$work/exp/diarization/$experiment"; fi
fi

if $makes_report && stage 7 "report" "$report_cmd"; then
  # exp/report/{results.tsv,RESULTS.md,index.html}: one report for all the experiments of the run.
  step make_report "$work"
fi
