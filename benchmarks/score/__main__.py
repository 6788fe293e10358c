"""Score runcast on public run histories, through its command line, beside the best peer on each.

benchmarks/README.md describes the suites and their figures. Exits 1 where a suite falls short.
"""

import argparse
import json
import shlex
import sys
import time
from dataclasses import asdict
from pathlib import Path

from benchmarks.score import standings
from benchmarks.score.figures import Result
from benchmarks.score.product import Product, ProductError
from benchmarks.score.suites import SUITES


def score_suite(suite: str, product: Product, data: Path, only: str) -> tuple[dict[str, Result], int]:
    """Each case's result, printed as it comes, and how many cases failed."""
    results, failed = {}, 0
    for name, score in SUITES[suite](data):
        if only not in name:
            continue
        started, case, label = time.monotonic(), f"{suite}/{name}", f"{suite:9} {name:17}"
        try:
            results[case] = score(product)
        except ProductError as error:
            failed += 1
            print(label, error, flush=True)
        else:
            print(label, standings.of_case(case, results[case]), f"{time.monotonic() - started:4.0f} s", flush=True)
    return results, failed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.score", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="all, if none is named")
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="laid out as benchmarks/README.md says")
    parser.add_argument("--only", default="", metavar="TEXT", help="just the cases whose name holds this text")
    parser.add_argument("--model", help="passed to `train`")
    parser.add_argument("--command", default=shlex.join([sys.executable, "-m", "runcast"]), help="a peer, for instance")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    if not options.data.is_dir():
        parser.error(f"no such folder: {options.data}")
    return options


def main() -> int:
    options = parse_options()
    product = Product(shlex.split(options.command), ["--model", options.model] if options.model else [])
    everything, verdicts = {}, []
    for suite in options.suites or SUITES:
        results, failed = score_suite(suite, product, options.data.resolve(), options.only)
        everything |= {case: asdict(result) for case, result in results.items()}
        if failed or not results:
            verdicts.append((False, f"{suite}: {failed} cases failed, {len(results)} ran"))
        else:
            verdicts.append(standings.of_suite(suite, results))
    if options.json:
        options.json.write_text(json.dumps(everything, indent=1))
    for holds, summary in verdicts:
        print("holds" if holds else "SHORT", summary)
    return 0 if all(holds for holds, _ in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
