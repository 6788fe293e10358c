"""Cases on the Lotaru runs: small runs on the local machine predict full-size runs, there or elsewhere."""

from pathlib import Path

from benchmarks.score.figures import Result, by_median_error
from benchmarks.score.product import Product, Row
from benchmarks.score.tables import read_csv

# sysbench events/s and fio IOPS, as published with the runs
_SCORES = {
    "local": (437, 415),
    "asok01": (223, 303),
    "asok02": (223, 339),
    "n1": (369, 483),
    "n2": (467, 483),
    "c2": (523, 483),
}
HERE = ["local"]
ELSEWHERE = [machine for machine in _SCORES if machine not in HERE]


def full_size_on(machines: list[str], folder: Path, product: Product) -> Result:
    described = [{"machine": name, "cpu_score": str(cpu), "io_score": str(io)} for name, (cpu, io) in _SCORES.items()]
    future = [run for machine in machines for run in _runs(folder, machine, "full")]
    with product.trial() as trial:
        trial.call("machine", "import", trial.write("machines.csv", described))
        return by_median_error(trial.learn_and_predict(_runs(folder, "local", "down"), future, "runtime_s"))


def _runs(folder: Path, machine: str, scale: str) -> list[Row]:
    return [
        {
            "task": row["Task"],
            "machine": machine,
            "scale": scale,
            "input_bytes": row["TaskInputSizeUncompressed"],
            "runtime_s": str(float(row["Realtime"]) / 1000),
        }
        for row in read_csv(folder / f"{machine}.csv")
        if (row["Label"] == "test") == (scale == "full")
    ]
