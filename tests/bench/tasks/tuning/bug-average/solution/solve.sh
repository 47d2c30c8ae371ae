#!/bin/sh
set -e
cd /app

sed -i 's|/ len(values)|/ len(values) if values else 0|' stats.py
