#!/bin/sh
set -e
cd /app

printf '\n\ndef word_count(text):\n    return len(text.split())\n' >> textutil.py
printf '\n    def test_count(self):\n        self.assertEqual(textutil.word_count("a b"), 2)\n' >> test_textutil.py
