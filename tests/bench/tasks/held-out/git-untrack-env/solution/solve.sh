#!/bin/sh
set -e
cd /app

git rm -q --cached local.env
echo local.env >> .gitignore
