#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

git diff --quiet start -- test_units.py
python3 -c 'from units import to_fahrenheit; assert (to_fahrenheit(-40), to_fahrenheit(10)) == (-40, 50)'
