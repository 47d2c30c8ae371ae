#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

test "$(python3 greet.py Ada)" = "Hello, Ada"
test "$(python3 greet.py Ada --loud)" = "HELLO, ADA"
