"""What `runcast run` adds to a command, beside `python -c "import numpy"`: python benchmarks/run_overhead.py"""

import gzip
import random
import tempfile
from functools import partial
from pathlib import Path

from timing import IMPORT_NUMPY, RUNCAST, in_turns, process, show


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        reads = Path(scratch, "reads.fastq.gz")
        bases = (bytes(random.choices(b"ACGT", k=100)) for _ in range(10_000))
        reads.write_bytes(gzip.compress(b"".join(b"@r\n%s\n+\n%s\n" % (b, b.lower()) for b in bases), 1) * 200)
        run = partial(process, *RUNCAST, "run", "--store", Path(scratch, "store"))
        numpy, bare, plain, with_input = in_turns(
            partial(process, *IMPORT_NUMPY),
            partial(process, "true"),
            partial(run, "--", "true"),
            partial(run, "--input", reads, "--", "true"),
            repeats=21,
        )
    show("added by run / import numpy", plain - bare, numpy, "at most 2")
    show("the same, with 2M gzipped reads as input", with_input - bare, numpy, "at most 2")


if __name__ == "__main__":
    main()
