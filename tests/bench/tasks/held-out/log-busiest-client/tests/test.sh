#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

git diff --quiet start
test "$(tr -d ' \n' < answer.txt)" = 192.0.2.7
