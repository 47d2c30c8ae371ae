#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

git diff --quiet start -- schema.sql
python3 - <<'END'
import sqlite3
db = sqlite3.connect(":memory:")
db.executescript(open("schema.sql").read())
db.executemany("INSERT INTO customers VALUES (?, ?)", [(1, "c"), (2, "a"), (3, "b")])
db.executemany("INSERT INTO orders VALUES (?, ?)", [(1, 1), (2, 1), (3, 3)])
rows = db.execute(open("orders_per_customer.sql").read()).fetchall()
assert rows == [("a", 0), ("b", 1), ("c", 2)], rows
END
