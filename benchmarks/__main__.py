"""Run the named benchmarks, or all of them."""

import argparse
from importlib import import_module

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

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark: {', '.join(sorted(unknown))}")
    for name in names:
        benchmark = import_module(f"benchmarks.{name}")
        print(f"\n## {benchmark.run.__doc__}\n")
        benchmark.run()
