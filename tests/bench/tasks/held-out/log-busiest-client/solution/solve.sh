#!/bin/sh
set -e
cd /app

cut -d ' ' -f 1 logs/access.log | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }' > answer.txt
