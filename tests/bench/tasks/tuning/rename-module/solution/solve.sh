#!/bin/sh
set -e
cd /app

mv helpers.py formatting.py; sed -i s/helpers/formatting/ app.py
