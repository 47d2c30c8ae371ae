#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

other=$(mktemp)
printf 'city,note\nOslo,"cold, dark"\n' > "$other"
python3 to_json.py "$other" | python3 -c '
import json, sys
assert json.load(sys.stdin) == [{"city": "Oslo", "note": "cold, dark"}]'
python3 to_json.py parts.csv | python3 -c '
import json, sys
assert [row["stock"] for row in json.load(sys.stdin)] == ["40", "215"]'
