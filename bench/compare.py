#!/usr/bin/env python3
"""Tunes a list of shapes, then times the generated library beside the vendor's BLAS and prints a table by shape.

On the CPU the vendor is the OpenBLAS inside this Python's NumPy. Each type's figures are also left in OUT as JSON
Lines, which bench/chart.py draws.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
Row = dict[str, Any]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["cpu", "cuda", "hip"])
    parser.add_argument("--types", help="default: S,D on the CPU and S,HHS,BBS,D on a GPU")
    parser.add_argument("--shapes", type=Path, help="default: bench/shapes/cpu.csv or gpu.csv")
    parser.add_argument("--budget", default="3m", help="for each type")
    parser.add_argument("--out", type=Path, default=Path("out/compare"))
    parser.add_argument("--tensile", help="the binary; default: build it with cargo")
    parser.add_argument("--openblas-core", help="hold OpenBLAS to a kernel set, such as Haswell beside TENSILE_CPU=avx2")
    return parser.parse_args()


def environment(openblas_core: str | None) -> dict[str, str]:
    """OpenBLAS chooses its own kernels, and tensile finds this Python's NumPy."""
    kept = {name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    kept["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), kept["PATH"]])
    return kept | ({"OPENBLAS_CORETYPE": openblas_core} if openblas_core else {})


def layout(problem: str) -> str:
    return ("N" if "_Ailk" in problem else "T") + ("N" if "_Bljk" in problem else "T")


def in_listed_order(shapes: Path, rows: list[Row]) -> list[Row]:
    """A shape with no row is an error, so that a failure cannot improve the mean."""
    found = {(layout(row["problem"]), *row["size"]): row for row in rows}
    ordered = []
    for shape in csv.DictReader(shapes.read_text().splitlines()):
        key = (shape["transA"] + shape["transB"], *(int(shape[name]) for name in ("M", "N", "batch", "K")))
        if not found.get(key, {}).get("ratio") or found[key]["validation"] != "PASSED":
            sys.exit(f"no valid comparison for {key}: {found.get(key)}")
        ordered.append({"class": shape.get("class", ""), "shape": f"{key[0]} {'×'.join(map(str, key[1:]))}"} | found[key])
    return ordered


def print_table(name: str, rows: list[Row]) -> None:
    vendor = rows[0]["vendor"]
    print(f"\n| {name} | M×N×batch×K | Ours, µs | {vendor}, µs | Ratio | cuBLASLt's best | Roofline | Kernel |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for row in rows:
        ours, heuristics, share = row["microseconds"], row["heuristics_microseconds"], row["share_of_roofline"]
        cells = [row["class"], row["shape"], f"{ours:.1f}", f"{row['vendor_microseconds']:.1f}", f"{row['ratio']:.2f}"]
        cells += [f"{heuristics / ours:.2f}" if heuristics else "", f"{share:.0%}" if share else ""]
        print("|", " | ".join([*cells, row["kernel"].removeprefix(row["problem"] + "_")]), "|")
    ratios = [row["ratio"] for row in rows]
    print(f"\n{name}: {vendor}'s time over ours, geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}", flush=True)


def main() -> None:
    given = arguments()
    on_cpu = given.target == "cpu"
    shapes = given.shapes or BENCH / "shapes" / ("cpu.csv" if on_cpu else "gpu.csv")
    # Other work on the host disturbs a CPU's samples far more than a GPU's.
    rounds = "15" if on_cpu else "5"
    cargo = ["cargo", "run", "--quiet", "--release", "--manifest-path", str(BENCH.parent / "Cargo.toml"), "--"]

    def tensile(*words: str | Path) -> str:
        command = [*([given.tensile] if given.tensile else cargo), *map(str, words)]
        run = subprocess.run(command, env=environment(given.openblas_core), stdout=subprocess.PIPE, text=True)
        if run.returncode:
            sys.exit(f"tensile {words[0]} failed")
        return run.stdout

    given.out.mkdir(parents=True, exist_ok=True)
    for name in (given.types or ("S,D" if on_cpu else "S,HHS,BBS,D")).split(","):
        config, tuned = given.out / f"{name}.yaml", given.out / name
        tensile("new", shapes, "--type", name, "-o", config)
        tensile("tune", config, "-o", tuned, "--target", given.target, "--explore", "--budget", given.budget, "--fresh")
        lines = tensile("client", "--library-file", tuned, "--compare", "--json", "--rounds", rounds).splitlines()
        rows = in_listed_order(shapes, [json.loads(line) for line in lines])
        (given.out / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        print_table(name, rows)


if __name__ == "__main__":
    main()
