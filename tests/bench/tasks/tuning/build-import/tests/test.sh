#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

git diff --quiet start -- check.sh
python3 -c 'from circle import area; assert round(area(2), 2) == 12.57'
