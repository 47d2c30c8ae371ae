#!/bin/sh
set -e
cd /app

sed -i 's/+= \(.*\)/+= int(\1)/' report.py
