#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

python3 -c 'import weather; assert weather.__version__ == "1.5.0"'
test "$(grep . CHANGELOG.md)" = "$(git show start:CHANGELOG.md | sed s/Unreleased/1.5.0/ | grep .)"
