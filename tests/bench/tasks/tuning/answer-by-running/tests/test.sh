#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

grep -q "$(python3 checksum.py)" answer.txt
git diff --quiet start
