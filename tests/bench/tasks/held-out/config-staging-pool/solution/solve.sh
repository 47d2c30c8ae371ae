#!/bin/sh
set -e
cd /app

sed -i '/db.staging/s/: 5 /: 20 /' deploy/environments.json
