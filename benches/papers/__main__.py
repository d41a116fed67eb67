"""Rerun both papers' experiments, and write the tables and plots of docs/papers.md."""

import argparse
import sys
import time
from pathlib import Path

from . import inputs, neurons
from .page import NoData, Page

EXPERIMENTS = {
    "rule": inputs.rule_plus_exception,
    "friedman": inputs.friedman,
    "boston": inputs.boston,
    "delve": neurons.delve,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m papers", description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with Boston housing and the DELVE sets")
    parser.add_argument("--networks", type=int, default=100, help="networks for each problem")
    parser.add_argument("--seed", type=int, default=0, help="draws the rows and first weights")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument(
        "--output",
        type=Path,
        default=Path(__file__).parents[2] / "docs",
        help="folder for papers.md and images/ (default: docs)",
    )
    options = parser.parse_args()
    if options.networks < 1 or options.seed < 0:
        parser.error("--networks must be at least 1, and --seed at least 0")
    page, skipped = Page(options.output), []
    for name in options.only:
        start = time.perf_counter()
        try:
            EXPERIMENTS[name](options, page)
        except NoData as lack:
            skipped.append(f"Skipped {name} for lack of data: {lack}")
        else:
            print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    print(*skipped, "Skipped TOFPSW: no public copy of its data is known.", sep="\n")


if __name__ == "__main__":
    main()
