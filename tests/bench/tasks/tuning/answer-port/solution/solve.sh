#!/bin/sh
set -e
cd /app

echo 8731 > answer.txt
