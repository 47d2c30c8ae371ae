#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

python3 -c 'from shop.checkout import total; assert [total([p]) for p in (40, 50, 60)] == [45, 50, 60]'
