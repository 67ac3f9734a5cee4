#!/bin/sh
# Stands in for the archiver of another system: `cargo check` links nothing, but build scripts
# want the Windows library to exist.
for argument; do
  case $argument in -out:*) : >"${argument#-out:}" ;; esac
done
