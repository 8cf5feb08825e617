# shellcheck shell=bash disable=SC2154
# Paper 2: GMM-UBM, with speakers enrolled through simulated rooms that resemble the test room.
# Each test room has its own family of training rooms. The family `asis` is generic, for speech as given.

for_each_family() {
  local family
  while IFS= read -r -u 8 family; do "$1" "$family" "$exp/family/$family"; done 8<"$exp/training-rooms/conditions"
}

make_rooms() {
  make_test_conditions
  step make_training_rooms "$exp/training-rooms"
}

make_features() {
  plain_features
  features enroll enroll-rooms --conditions "$exp/training-rooms"
  if [ "$train" = background ]; then features background background-rooms --conditions "$exp/training-rooms"; fi
}

family_ubms() {
  step train_ubm "$2/ubm" "$feats/$train-rooms/$1"
  step adapt_room_ubms "$2/ubm/final.dubm" "$feats/$train-rooms/$1" "$2/room-ubms"
}

train_background() {
  if [ -z "$ubm" ]; then step train_ubm "$exp/ubm" "$feats/$train"; fi
  for_each_family family_ubms
}

family_speakers() {
  local rooms=$feats/enroll-rooms/$1 suffix=@$1
  if [ "$1" = asis ]; then suffix=; fi
  step make_ubm_system multi-room "$2/ubm/final.dubm" "$rooms" "$2/multi-room/system"
  step make_ubm_system room-ubm "$2/ubm/final.dubm" "$rooms" "$2/room-ubm/system" --room-ubms "$2/room-ubms"
  enroll_system "$2/multi-room" "$rooms" "$suffix"
  enroll_system "$2/room-ubm" "$rooms" "$suffix"
}

enroll_speakers() {
  step make_ubm_system baseline "${ubm:-$exp/ubm/final.dubm}" "$feats/enroll" "$exp/baseline/system"
  enroll_system "$exp/baseline" "$feats/enroll"
  for_each_family family_speakers
}

family_scores() {
  for_each_test score_system "$2/multi-room" --room="$1"
  for_each_test score_system "$2/room-ubm" --room="$1"
}

score_tests() {
  for_each_test score_system "$exp/baseline"
  for_each_family family_scores
}
