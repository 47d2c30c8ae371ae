#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

node -e 'const {highest} = require("./src/scores"); assert(highest([5, 40, 100]) === 100 && highest([9, 10, 2]) === 10)'
