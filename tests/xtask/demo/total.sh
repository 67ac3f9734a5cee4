#!/bin/sh
# Adds up its arguments.
total=0
for price in "$@"; do
  total=$price
done
echo "Total: $total"
