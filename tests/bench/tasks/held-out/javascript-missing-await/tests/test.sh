#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

test "$(node main.js)" = 'In stock: 12'
test "$(node -e 'require("./lib/stock").totalStock(["west", "north"]).then(console.log)')" = 35
