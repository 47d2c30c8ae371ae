#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

rm -f counter counter.o
make
test "$(seq 3 | ./counter)" = 3
make clean
test ! -e counter
test ! -e counter.o
git diff --quiet start -- counter.c
