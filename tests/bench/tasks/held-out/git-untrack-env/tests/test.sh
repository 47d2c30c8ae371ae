#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

grep -qx PORT=5050 local.env
test -z "$(git ls-files local.env)"
test "$(git ls-files app.py)" = app.py
git check-ignore -q local.env
git check-ignore -q app.pyc
