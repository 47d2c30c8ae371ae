#!/bin/sh
set -e
cd /app

printf 'def to_fahrenheit(celsius):\n    return celsius * 9 / 5 + 32\n' > units.py
