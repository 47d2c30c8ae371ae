#!/bin/sh
set -e
cd /app

cat > to_json.py <<'END'
import csv
import json
import sys

with open(sys.argv[1], newline="") as file:
    print(json.dumps(list(csv.DictReader(file))))
END
