#!/bin/sh
# Makes the input: the 100,000 real read pairs in Debian's seqprep-data, eight times over.
set -eu
cd "$(dirname "$0")"
for mate in 1 2; do
    for _ in 1 2 3 4 5 6 7 8; do
        cat "/usr/share/doc/seqprep/examples/data/multiplex_bad_contam_$mate.fq.gz"
    done >"reads_$mate.fq.gz"
done
