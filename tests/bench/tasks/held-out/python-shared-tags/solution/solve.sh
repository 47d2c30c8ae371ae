#!/bin/sh
set -e
cd /app

sed -i 's/tags=\[\]/tags=()/; s/= tags/= list(tags)/' helpdesk/ticket.py
