#!/bin/sh
# Copies each .txt file in the first folder to the second, with .bak after its name.
set -e
mkdir -p $2
for file in $1/*.txt; do
    cp $file $2/$(basename $file).bak
done
