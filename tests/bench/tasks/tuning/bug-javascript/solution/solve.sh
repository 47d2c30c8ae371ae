#!/bin/sh
set -e
cd /app

sed -i 's/sort()/sort((a, b) => a - b)/' src/scores.js
