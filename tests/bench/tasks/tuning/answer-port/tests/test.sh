#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

grep -q 8731 answer.txt
git diff --quiet start
