#!/bin/sh
set -e
cd /app

printf '\n.PHONY: clean\nclean:\n\trm -f counter counter.o\n' >> Makefile
