#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

test -z "$(grep -rlw TIMEOUT --include='*.py' .)"
python3 -c 'import client, settings; assert (settings.TIMEOUT_SECONDS, client.options()) == (30, {"timeout": 30, "retries": 3})'
