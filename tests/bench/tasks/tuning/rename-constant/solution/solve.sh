#!/bin/sh
set -e
cd /app

sed -i 's/TIMEOUT/TIMEOUT_SECONDS/' *.py
