#!/usr/bin/env python3
"""Scores the search on recorded landscapes: the mean share of the optimum's speed, and the cost of a choice.

    bench/search_quality.py LANDSCAPE.csv... [--evaluations 100 200] [--seeds 50] [--tensile target/release/tensile]
"""

import argparse
import json
import re
import subprocess
from pathlib import Path
from statistics import mean


def replay(tensile: str, landscape: Path, evaluations: int, seed: int) -> tuple[float, float]:
    """The fraction reached, and the milliseconds for each choice."""
    command = [tensile, "replay", str(landscape), "--evaluations", str(evaluations), "--seed", str(seed)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)["fraction"], float(re.findall(r"([\d.]+) ms a choice", done.stderr)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("landscapes", nargs="+", type=Path)
    parser.add_argument("--evaluations", nargs="+", type=int, default=[100, 200])
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--tensile", default="target/release/tensile")
    arguments = parser.parse_args()
    print(f"{'landscape':32} evaluations    mean   worst  ms/choice")
    for landscape in arguments.landscapes:
        for evaluations in arguments.evaluations:
            runs = [replay(arguments.tensile, landscape, evaluations, seed) for seed in range(arguments.seeds)]
            fractions, costs = zip(*runs)
            print(f"{landscape.stem:32} {evaluations:11} {mean(fractions):7.3f} {min(fractions):7.3f} {mean(costs):10.2f}")


if __name__ == "__main__":
    main()
