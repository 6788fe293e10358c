"""A peer behind runcast's command line, so that the scorer measures it on the same work.

    python -m benchmarks.score fit --data DIR --command "python -m benchmarks.peers lightgbm"

It takes only the arguments that the scorer gives. Its store holds the imported files, and it learns when asked.
"""

import os
import shutil
import sys
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.peers import history, tasks, waits


def main() -> None:
    names = [*tasks.PEERS, *history.RULES, waits.PEER]
    if len(sys.argv) < 3 or sys.argv[1] not in names:
        sys.exit(f"{__doc__}\nPeers: {', '.join(names)}")
    peer, *line = sys.argv[1:]
    store = Path(os.environ["RUNCAST_STORE"])
    store.mkdir(exist_ok=True)
    machines = store / "machines"
    match line:
        case ["machine", "import", path]:
            shutil.copy(path, machines)
        case ["import", *paths]:
            for path in paths:
                shutil.copy(path, store)
        case ["train", *_]:
            pass
        case ["predict", "--table", path, *_] if peer in tasks.PEERS:
            tables = [pd.read_csv(store / "past.csv"), pd.read_csv(path)]
            if machines.exists():
                tables = [tasks.with_scores(table, pd.read_csv(machines)) for table in tables]
            tasks.predict(peer, *tables).to_csv(sys.stdout, index=False)
        case ["forecast", path, *_] if peer in tasks.PEERS:
            past = pd.concat(map(tasks.of_workflow, sorted(store.glob("*.json"))), ignore_index=True)
            future = tasks.of_workflow(Path(path)).drop(columns="runtime_s")
            tasks.predict(peer, past, future).to_csv(sys.stdout, index=False)
        case ["backtest", *_] if peer in history.RULES:
            history.backtest(peer, next(store.iterdir())).to_csv(sys.stdout, index=False)
        case ["backtest", *_] if peer == waits.PEER:
            waits.backtest(store / "jobs.csv").to_csv(sys.stdout, index=False)
        case _:
            sys.exit(f"{peer} can't {line[0]}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the scorer shows the end of stderr, which should be the error
    main()
