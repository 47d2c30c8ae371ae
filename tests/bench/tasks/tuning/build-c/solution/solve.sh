#!/bin/sh
set -e
cd /app

sed -i 's/height$/height;/' area.c
