#!/bin/sh
set -e
cd /app

sed -i 's/^args =/parser.add_argument("--loud", action="store_true")\n&/; s/print(greeting)/print(greeting.upper() if args.loud else greeting)/' greet.py
