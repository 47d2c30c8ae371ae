#!/bin/sh
set -e
cd /app

sed -i 's|-p $2|-p "$2"|; s|in $1|in "$1"|; s|cp .*|cp "$file" "$2/$(basename "$file").bak"|' backup.sh
