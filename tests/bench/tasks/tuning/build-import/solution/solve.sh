#!/bin/sh
set -e
cd /app

sed -i '1i import math' circle.py
