#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

git show start:deploy/environments.json | python3 -c '
import json, sys
wanted = json.load(sys.stdin)
wanted["staging"]["database"]["pool_size"] = 20
assert json.load(open("deploy/environments.json")) == wanted'
