"""Run the named benchmarks, or all of them."""

import argparse
import sys
import time
from importlib import import_module

from benchmarks import real_data
from benchmarks.timing import apart, duration

BENCHMARKS = [
    "scorecard",
    "commands",
    "metrics",
    "coverage",
    "monitoring",
    "alerts",
    "exports",
    "portfolio",
    "portfolio_patterns",
    "rejects",
    "workbench",
    "streaming",
    "gini",
    "gini_elsewhere",
    "joint",
]
NEED_REAL_LOANS = {"exports", "gini", "gini_elsewhere"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark: {', '.join(sorted(unknown))}")
    for name in names:
        run, start = import_module(f"benchmarks.{name}").run, time.perf_counter()
        print(f"\n## {run.__doc__}\n", flush=True)
        if name in NEED_REAL_LOANS and not real_data.FOLDER:
            print("Not run: set OBLIGOR_DATA to the folder of real loan files.")
            continue
        apart(run)  # so that one benchmark's memory and threads do not slow the next
        print(f"{name} took {duration(time.perf_counter() - start)}.", file=sys.stderr)
