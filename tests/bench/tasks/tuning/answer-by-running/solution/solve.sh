#!/bin/sh
set -e
cd /app

python3 checksum.py > answer.txt
