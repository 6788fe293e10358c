"""The command line under test, and how it is asked."""

import csv
import io
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.score.figures import RISK, Answer

Row = dict[str, str]


class ProductError(Exception):
    """The product refused, crashed or gave an unusable answer."""


@dataclass(frozen=True)
class Product:
    command: list[str]
    train_flags: list[str]

    @contextmanager
    def trial(self) -> Iterator["Trial"]:
        with tempfile.TemporaryDirectory() as folder:
            yield Trial(self, Path(folder))


@dataclass(frozen=True)
class Trial:
    """The product with a scratch folder and an empty store of its own."""

    product: Product
    folder: Path

    def call(self, *arguments: object) -> str:
        environment = os.environ | {
            "RUNCAST_STORE": str(self.folder / "store"),
            "RUNCAST_CONFIG": str(self.folder / "no-settings.toml"),
        }
        line = [*self.product.command, *map(str, arguments)]
        try:
            done = subprocess.run(line, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        except OSError as error:
            sys.exit(f"can't start {line[0]}: {error.strerror}")
        if done.returncode:
            raise ProductError(f"{arguments[0]} exited {done.returncode}: {done.stderr.strip()[-300:]}")
        return done.stdout

    def rows(self, *arguments: object) -> list[Row]:
        return list(csv.DictReader(io.StringIO(self.call(*arguments, "--risk", RISK, "--format", "csv"))))

    def rows_by_id(self, *arguments: object) -> dict[str, Row]:
        return {row["id"]: row for row in self.rows(*arguments)}

    def write(self, name: str, rows: list[Row]) -> Path:
        with open(self.folder / name, "w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return self.folder / name

    def learn_and_predict(self, past: list[Row], future: list[Row], target: str) -> list[Answer]:
        """An answer for each future run, whose `target` the product never sees."""
        self.call("import", self.write("past.csv", past))
        self.call("train", "--seed", 0, *self.product.train_flags)
        questions = [{name: value for name, value in row.items() if name != target} for row in future]
        rows = self.rows("predict", "--table", self.write("future.csv", questions))
        if len(rows) != len(future):
            raise ProductError(f"{len(future)} rows asked, {len(rows)} answered")
        unit = "s" if target == "runtime_s" else "memory_bytes"
        return [Answer(float(run[target]), *predicted(row, unit)) for run, row in zip(future, rows, strict=True)]


def predicted(row: Row, unit: str = "s") -> tuple[float, float]:
    """The expected value and the limit in a row of the product's."""
    try:
        expected, limit = float(row[f"expected_{unit}"]), float(row[f"limit_{unit}"])
    except (KeyError, TypeError, ValueError):
        raise ProductError(f"no expected_{unit} and limit_{unit} in {str(row)[:200]}") from None
    if not (math.isfinite(expected) and math.isfinite(limit)):
        raise ProductError(f"not finite: {str(row)[:200]}")
    return expected, limit


def predicted_for(run_id: str, rows: dict[str, Row]) -> tuple[float, float]:
    if run_id not in rows:
        raise ProductError(f"no row with id {run_id}")
    return predicted(rows[run_id])


def asked_for(run_id: str, rows: dict[str, Row]) -> tuple[float, float]:
    """A scheduler's job is judged on what would really be submitted."""
    expected, limit = predicted_for(run_id, rows)
    return expected, float(rows[run_id].get("ask_s") or limit)
