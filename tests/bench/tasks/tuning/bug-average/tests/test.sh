#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

python3 -c 'from stats import *; assert (average([]), average([1, 2]), spread([1, 4])) == (0, 1.5, 3)'
