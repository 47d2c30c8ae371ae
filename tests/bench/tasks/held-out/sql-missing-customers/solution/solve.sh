#!/bin/sh
set -e
cd /app

sed -i 's/^JOIN/LEFT JOIN/; s/COUNT(\*)/COUNT(orders.id)/' orders_per_customer.sql
