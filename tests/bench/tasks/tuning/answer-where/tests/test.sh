#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

grep -q 'outbox\.py' answer.txt
git diff --quiet start
