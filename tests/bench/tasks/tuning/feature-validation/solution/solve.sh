#!/bin/sh
set -e
cd /app

sed -i 's/.*-= amount/        if amount > self.balance:\n            raise ValueError(amount)\n&/' bank/account.py
