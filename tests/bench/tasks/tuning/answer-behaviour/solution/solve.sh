#!/bin/sh
set -e
cd /app

echo OutOfRange > answer.txt
