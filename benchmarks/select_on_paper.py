"""`select` on the runs that Vallabhajosyula and Ramnath published, beside the UPP that they report.

    python benchmarks/select_on_paper.py FOLDER [--seeds 0-4] [--only CASE] [--max-mape-rise POINTS] [--io-profile]

FOLDER holds gray_scott.csv, trimmomatic.csv and dnn.csv: the `*_noPCA.csv` files under Datasets/ in
github.com/manikyaswathi/PreditingExecutionTime. `select` itself leaves their copied rows out.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from timing import RUNCAST, process

from runcast.api.evaluating import Selection, select

sys.path.append(str(Path(__file__).resolve().parents[1]))
from benchmarks.score.tables import FULL_SIZE, KNOWN_ONLY_AFTERWARDS

CASES = {  # the table, its time, and the paper's UPP for its winner and its baseline
    "gray_scott": ("gray_scott", "total_exe_time_ms", "33.0% and 38.3%"),
    "trimmomatic": ("trimmomatic", "total_exe_time_s", "7.9% and 36.8%"),
    "dnn_epoch": ("dnn", "epochs_times_avg", "15.1%"),
    "dnn_whole": ("dnn", "fit_time", "none"),
}


def plain_table(path: Path, time: str) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str).rename(columns={time: "runtime_s"}).drop(columns="fit_time", errors="ignore")
    table = table[table["runtime_s"].astype(float) > 0]
    marks = pd.Series(FULL_SIZE[path.stem])
    table = table.assign(scale=(table[marks.index] == marks).all(axis=1).map({True: "full", False: "down"}))
    return table.rename(columns={name: f"observed.{name}" for name in filter(KNOWN_ONLY_AFTERWARDS.match, table)})


def show(results: list[Selection]) -> None:
    for tested in zip(*(result.tested for result in results), strict=True):
        upp, mape = [each.scores.upp for each in tested], [each.scores_all.mape or 0 for each in tested]
        print(
            f"  {results[0].policy.rule:9} {tested[0].role:10}",
            f"UPP {median(upp):4.1f}% ({min(upp):.1f} to {max(upp):.1f})",
            f"MAPE of all {median(mape):5.1f}% ({min(mape):.1f} to {max(mape):.1f})",
            *dict.fromkeys(each.model.removeprefix("select:") for each in tested),
            sep="   ",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", default="0-4", metavar="FIRST-LAST")
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--max-mape-rise", type=float)
    parser.add_argument("--io-profile", action="store_true", help="the classifiers' table has none")
    options = parser.parse_args()
    first, last = map(int, options.seeds.split("-"))
    how = {"max_mape_rise": options.max_mape_rise, "io_profile": options.io_profile, "risk": 0.05}
    for task, (name, time, published) in CASES.items():
        table = plain_table(options.folder / f"{name}.csv", time)
        if options.only not in (None, task) or (options.io_profile and "observed.max_read_bw_mbps" not in table):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            table.to_csv(path := Path(scratch, f"{task}.csv"), index=False)
            process(*RUNCAST, "--store", store := Path(scratch, "store"), "import", path)
            pairs = [
                [select(task, policy=policy, seed=seed, **how, store=store) for policy in ("repaired", "published")]
                for seed in range(first, last + 1)
            ]
        print(f"{task}: {pairs[0][0].runs}; the paper's UPP: {published}")
        for results in zip(*pairs, strict=True):
            show(list(results))


if __name__ == "__main__":
    main()
