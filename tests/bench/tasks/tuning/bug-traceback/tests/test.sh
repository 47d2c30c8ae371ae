#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

git diff --quiet start -- sales.csv
python3 report.py | grep -Eq '^Total: 19(\.0)?$'
