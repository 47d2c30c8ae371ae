#!/bin/sh
set -e
cd /app

sed -i 's/+= fetch/+= await fetch/' lib/stock.js
