#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

git diff --quiet start -- test_pages.py
python3 -c 'from pages import page; assert (page("abcdefg", 1, 3), page("abcdefg", 3, 3)) == ("abc", "g")'
