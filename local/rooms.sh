# shellcheck shell=bash disable=SC2154
# Paper 2: GMM-UBM, with speakers enrolled through simulated rooms that resemble the test room.
# Each test room has a family of training rooms. The family `asis` is generic, for speech as given.
#
#   ./run.sh --config conf/rooms.conf --enroll DIR --test DIR --test-rooms rooms.tsv

if stage 0 "data" "$data_cmd"; then
  copy_data
fi

if stage 1 "rooms" "$rooms_cmd"; then
  make_test_conditions "$exp/conditions"
  step make_training_rooms "$exp/training-rooms"
  families=()
  while IFS= read -r family; do families+=("$family"); done <"$exp/training-rooms/conditions"
fi

if stage 2 "features" "$features_cmd"; then
  plain_features
  features enroll enroll-rooms --conditions "$exp/training-rooms"
  if $has_background; then features background background-rooms --conditions "$exp/training-rooms"; fi
fi

if stage 4 "background models" "$background_cmd"; then
  # The baseline's UBM hears close speech. Each family has one of all its rooms, which is then adapted to each room.
  if [ -z "$ubm" ]; then step train_ubm "$exp/ubm" "$feats/$train"; fi
  for family in "${families[@]}"; do
    dir=$exp/family/$family
    step train_ubm "$dir/ubm" "$feats/$train-rooms/$family"
    step adapt_room_ubms "$dir/ubm/final.dubm" "$feats/$train-rooms/$family" "$dir/room-ubms"
  done
fi

if stage 5 "speaker models" "$speakers_cmd"; then
  step make_ubm_system baseline "${ubm:-$exp/ubm/final.dubm}" "$feats/enroll" "$exp/baseline/system"
  enroll_system "$exp/baseline" "$feats/enroll"
  for family in "${families[@]}"; do
    dir=$exp/family/$family rooms=$feats/enroll-rooms/$family suffix=@$family
    if [ "$family" = asis ]; then suffix=; fi
    step make_ubm_system multi-room "$dir/ubm/final.dubm" "$rooms" "$dir/multi-room/system"
    step make_ubm_system room-ubm "$dir/ubm/final.dubm" "$rooms" "$dir/room-ubm/system" --room-ubms "$dir/room-ubms"
    enroll_system "$dir/multi-room" "$rooms" "$suffix"
    enroll_system "$dir/room-ubm" "$rooms" "$suffix"
  done
fi

if stage 6 "scores" "$scores_cmd"; then
  for_each_test score_system "$exp/baseline"
  for family in "${families[@]}"; do
    for_each_test score_system "$exp/family/$family/multi-room" --room="$family"
    for_each_test score_system "$exp/family/$family/room-ubm" --room="$family"
  done
fi

if $makes_report && stage 7 "report" "$report_cmd"; then
  step make_report "$work"
fi
