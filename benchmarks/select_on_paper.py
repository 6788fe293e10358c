"""`select` on the runs that Vallabhajosyula and Ramnath published, beside the UPP that they report.

    python benchmarks/select_on_paper.py FOLDER [--seeds 3] [--only TABLE] [--max-mape-rise PERCENT] [--io-profile]

FOLDER holds gray_scott.csv, trimmomatic.csv and dnn.csv: the `*_noPCA.csv` files under Datasets/ in
github.com/manikyaswathi/PreditingExecutionTime. They don't mark their full-scale runs, so the marks are ours.
"""

import argparse
import re
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from timing import RUNCAST, process

from runcast.api.evaluating import select

TABLES = {  # the column and value that mark a full-scale run; the paper's UPP for its winner and its baseline
    "gray_scott": ("sys_phy_cores_count", 3, "33.0% and 38.3%"),
    "trimmomatic": ("data_rr_count", 200_000, "7.9% and 36.8%"),
    "dnn": ("data_rr_count", 10_000, "15.1%"),
}
KNOWN_AFTERWARDS = re.compile(r"max_bytes_|max_(read|write)_bw|epochs_times_")


def plain_table(path: Path, column: str, value: int) -> pd.DataFrame:
    """Exact repeats go, or the answers would be among the training runs."""
    table = pd.read_csv(path)
    table = table.rename(columns={table.columns[-1]: "runtime_s"}).query("runtime_s > 0")
    observed = list(filter(KNOWN_AFTERWARDS.match, table.columns))
    table = table.drop_duplicates([name for name in table.columns if name not in observed])
    table["scale"] = (table[column] == value).map({True: "full", False: "down"})
    return table.rename(columns={name: f"observed.{name}" for name in observed})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=TABLES)
    parser.add_argument("--max-mape-rise", type=float)
    parser.add_argument("--io-profile", action="store_true", help="the classifiers' table has none")
    options = parser.parse_args()
    policy = {"max_mape_rise": options.max_mape_rise, "io_profile": options.io_profile}
    for task, (column, value, published) in TABLES.items():
        table = plain_table(options.folder / f"{task}.csv", column, value)
        if options.only not in (None, task) or (options.io_profile and "observed.max_read_bw_mbps" not in table):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            table.to_csv(path := Path(scratch, f"{task}.csv"), index=False)
            process(*RUNCAST, "--store", store := Path(scratch, "store"), "import", path)
            results = [select(task, seed=seed, risk=0.05, **policy, store=store) for seed in range(options.seeds)]
        print(f"{task}: {results[0].runs}; the paper's UPP: {published}")
        for tested in zip(*(result.tested for result in results), strict=True):
            upp, mape = ([getattr(each.scores, name) for each in tested] for name in ("upp", "mape"))
            print(
                f"  {tested[0].role:10} UPP {median(upp):4.1f}% ({min(upp):.1f} to {max(upp):.1f})",
                f"MAPE {median(value for value in mape if value is not None):5.1f}%",
                *dict.fromkeys(each.model.removeprefix("select:") for each in tested),
                sep="   ",
                flush=True,
            )


if __name__ == "__main__":
    main()
