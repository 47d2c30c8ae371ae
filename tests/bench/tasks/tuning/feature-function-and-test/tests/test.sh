#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

python3 -c 'from textutil import *; assert (word_count("a  b c"), word_count(""), shout("a")) == (3, 0, "A!")'
python3 -m unittest
printf '\nword_count = lambda text: -1\n' >> textutil.py
! python3 -B -m unittest
