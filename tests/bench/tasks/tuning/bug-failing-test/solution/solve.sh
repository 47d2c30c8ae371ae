#!/bin/sh
set -e
cd /app

sed -i 's/= number \* size/= (number - 1) * size/' pages.py
