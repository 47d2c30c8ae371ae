#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

cd "$(mktemp -d)"
mkdir 'my notes'
echo one > 'my notes/to do.txt'
echo two > 'my notes/plain.txt'
echo three > 'my notes/photo.png'
sh /app/backup.sh 'my notes' 'old copies'
test "$(cat 'old copies/to do.txt.bak' 'old copies/plain.txt.bak' | xargs)" = 'one two'
test "$(ls 'old copies' | wc -l)" = 2
