#!/bin/sh
set -e
cd /app

sed -i s/1.4.2/1.5.0/ weather/__init__.py
sed -i s/Unreleased/1.5.0/ CHANGELOG.md
