#!/bin/sh
set -e
cd /app

sed -i 's/calc/net_price/' *.py
