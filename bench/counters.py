#!/usr/bin/env python3
"""Reads an NVIDIA GPU's hardware counters, with Nsight Compute, at each shape that lost in bench/compare.py."""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

# Each is a share of the unit's peak, over the whole launch.
COUNTERS = {
    "Multiprocessors at work": "sm__cycles_active",
    "Tensor cores": "sm__pipe_tensor_cycles_active",
    "FMA pipes": "sm__pipe_fma_cycles_active",
    "L1 and shared memory": "l1tex__throughput",
    "L2": "lts__throughput",
    "DRAM": "dram__throughput",
}
METRICS = [f"{counter}.avg.pct_of_peak_sustained_elapsed" for counter in COUNTERS.values()]


def shares(tensile: str, library: Path, row: dict[str, Any]) -> list[float]:
    """Of one launch from a cold cache, with the clocks left alone."""
    ncu = ["ncu", "--clock-control", "none", "--csv", "--metrics", ",".join(METRICS)]
    ncu += ["--kernel-name", "tensile_main", "--launch-count", "1"]
    client = [tensile, "client", "--library-file", str(library), "--problem-identifier", row["problem"]]
    client += ["--problem-size", ",".join(map(str, row["size"])), "--num-elements-to-validate", "0"]
    client += ["--rounds", "1", "--num-enqueues-per-sync", "1", "--hardware-monitor", "False", "--json"]
    run = subprocess.run(ncu + client, capture_output=True, text=True)
    table = csv.DictReader(line for line in run.stdout.splitlines() if line.startswith('"'))
    values = {line["Metric Name"]: line["Metric Value"] for line in table}
    if not values:
        sys.exit(f"ncu read no counters:\n{run.stdout}{run.stderr}")
    return [float(values[metric]) for metric in METRICS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="+", type=Path, help="files such as out/compare/HHS.jsonl")
    parser.add_argument("--tensile", default="tensile", help="the binary")
    given = parser.parse_args()
    print("| Type | Shape | Ratio |", " | ".join(COUNTERS), "|")
    print("|---|---|" + "--:|" * (len(COUNTERS) + 1))
    for path in given.figures:
        for row in map(json.loads, path.read_text().splitlines()):
            if round(row["ratio"], 2) < 1:
                cells = [f"{share:.0f}%" for share in shares(given.tensile, path.with_suffix(""), row)]
                print("|", " | ".join([path.stem, row["shape"], f"{row['ratio']:.2f}", *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
