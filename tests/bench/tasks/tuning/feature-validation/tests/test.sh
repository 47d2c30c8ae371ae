#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

python3 -c '
import unittest
from bank.account import Account
account = Account(10)
unittest.TestCase().assertRaises(ValueError, account.withdraw, 11)
account.deposit(5)
account.withdraw(15)
assert account.balance == 0'
