#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

python3 -c 'from stack import Stack; s = Stack(); s.push(1); s.push(2); assert (s.peek(), s.pop(), s.pop()) == (2, 2, 1)'
python3 -m unittest
printf '\nStack.peek = lambda self: -1\n' >> stack.py
! python3 -B -m unittest
