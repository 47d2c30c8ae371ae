#!/bin/sh
set -e
cd /app

sed -i 's/subtotal > FREE/subtotal >= FREE/' shop/shipping.py
