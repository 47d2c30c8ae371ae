#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

rm -f bundle.txt
git diff --quiet start -- tools
npm run build
grep -q built bundle.txt
