#!/bin/sh
set -e
cd /app

printf '\n    def peek(self):\n        return self._items[-1]\n' >> stack.py
printf '        stack.push(3)\n        self.assertEqual(stack.peek(), 3)\n' >> test_stack.py
