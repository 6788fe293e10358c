"""Times compress.py on generated text of many sizes, and prints the runs: python make_runs.py > runs.csv"""

import csv
import random
import sys
import tempfile
from pathlib import Path

from runcast.api.measuring import measure

SETTINGS = [(codec, level) for codec in ("gzip", "bzip2") for level in (1, 6, 9)] + [("xz", 0), ("xz", 3), ("xz", 6)]
RUNS_EACH = 20
SMALLEST, LARGEST = 250_000, 10_000_000


def generated_text(size: int) -> bytes:
    """Made-up words, as unevenly common as real ones."""
    words = ["".join(random.choices("etaoinshrdlucmfwyp", k=random.randint(2, 10))) for _ in range(20_000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return " ".join(random.choices(words, weights, k=size // 3)).encode()[:size]


def main() -> None:
    random.seed(0)
    text = generated_text(LARGEST)
    jobs = random.sample(SETTINGS * RUNS_EACH, len(SETTINGS) * RUNS_EACH)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["task", "input_bytes", "codec", "level", "runtime_s", "peak_memory_bytes"])
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "text")
        for codec, level in jobs:
            size = file.write_bytes(text[: round(SMALLEST * (LARGEST / SMALLEST) ** random.random())])
            command = [sys.executable, "-S", Path(__file__).with_name("compress.py"), codec, str(level), file]
            status, run = measure(command, store=Path(scratch, "store"))
            if status:
                sys.exit(status)
            table.writerow(["compress", size, codec, level, run.runtime_s, round(run.peak_memory_bytes)])


if __name__ == "__main__":
    main()
