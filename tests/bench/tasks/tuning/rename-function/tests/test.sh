#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

test -z "$(grep -rlw calc --include='*.py' .)"
python3 -c 'from pricing import net_price; assert net_price(100, 10) == 90'
test "$(python3 main.py)" = 45.0
