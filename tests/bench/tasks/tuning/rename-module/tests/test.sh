#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

test ! -e helpers.py
test -e formatting.py
test "$(python3 app.py)" = 12.50
