#!/bin/sh
set -e
cd /app

echo app/mail/outbox.py > answer.txt
