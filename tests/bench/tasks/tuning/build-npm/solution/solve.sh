#!/bin/sh
set -e
cd /app

sed -i 's|node build|node tools/build|' package.json
