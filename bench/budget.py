#!/usr/bin/env python3
"""Measures what a budget costs in speed, how well two runs agree, and how well a long queue keeps its budget.

    bench/budget.py tenth [--target cuda]              a full run, and one with a tenth of its time
    bench/budget.py agreement [--target cuda]          two full runs of a smaller space at 60 sizes
    bench/budget.py queue CONFIG... --budget 8m        one run of many configs

Each run has an empty kernel cache, and is timed from outside. Winners are timed again by `tensile client`.
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

Size = tuple[int, ...]

TILES = {
    "ThreadTile": [[2, 2], [4, 4], [4, 8], [8, 4], [8, 8]],
    "WorkGroup": [[8, 8, 1], [16, 8, 1], [16, 16, 1], [16, 4, 4]],
    "DepthU": [8, 16, 32],
}
LARGE_SPACE = TILES | {
    "PrefetchGlobalRead": [1, 0],
    "PrefetchLocalRead": [1, 0],
    "GlobalSplitU": [1, 2, 4, 8, 16],
    "WorkGroupMapping": [1, 4, 8, 16],
}
SMALL_SPACE = TILES | {"DepthU": [16], "GlobalSplitU": [1, 2, 4, 8], "WorkGroupMapping": [1, 4, 8]}
MIXED_SIZES = [
    (2048, 2048, 1, 4096), (4096, 4096, 1, 1024), (1024, 1024, 1, 1024), (512, 1500, 1, 2048), (1024, 700, 1, 512),
    (5124, 700, 1, 2560), (1408, 768, 1, 1280), (3072, 1500, 1, 128), (4096, 16, 1, 4096), (2560, 64, 1, 2560),
    (1760, 128, 1, 1760), (256, 256, 1, 65536), (35, 8457, 1, 2560), (1023, 1025, 1, 1027), (128, 128, 768, 64),
    (64, 512, 192, 512),
]  # fmt: skip
GRID_SIZES = [(m, n, 1, k) for m, n, k in itertools.product([128, 500, 1024, 1760, 3072], [32, 256, 700, 2048], [128, 640, 2048])]


@dataclass
class Run:
    folder: Path
    seconds: float
    peak_megabytes: float
    events: list[dict]

    def winners(self) -> dict[Size, dict]:
        return {tuple(event["size"]): event for event in self.events if event.get("validated")}


class Bench:
    def __init__(self, tensile: str, target: str, folder: Path) -> None:
        self.tensile, self.target, self.folder = tensile, target, folder

    def config(self, name: str, space: dict, sizes: list[Size]) -> Path:
        group = {
            "ForkParameters": [{key: values} for key, values in space.items()],
            "BenchmarkFinalParameters": [{"ProblemSizes": [{"Exact": size} for size in sizes]}],
        }
        problem = {"OperationType": "GEMM", "DataType": "s", "TransposeB": False, "Batched": True}
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps({"GlobalParameters": {"DataInitTypeBeta": 0}, "BenchmarkProblems": [[problem, group]]}))
        return path

    def tune(self, name: str, *arguments: str | Path) -> Run:
        out, log, peak = self.folder / name, self.folder / f"{name}.jsonl", 0
        command = [self.tensile, "tune", *arguments, "-o", out, "--target", self.target, "--json"]
        with tempfile.TemporaryDirectory() as cache, log.open("w") as events, log.with_suffix(".log").open("w") as errors:
            start = time.monotonic()
            environment = os.environ | {"TENSILE_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
            tuner = subprocess.Popen(command, stdout=events, stderr=errors, env=environment)
            while tuner.poll() is None:
                status = Path(f"/proc/{tuner.pid}/status").read_text().splitlines()
                peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith(("VmHWM", "VmRSS")))])
                time.sleep(0.02)
            seconds = time.monotonic() - start
        run = Run(out, seconds, peak * 1024 / 1e6, [json.loads(line) for line in log.read_text().splitlines()])
        compiled = max((event.get("compiled", 0) for event in run.events), default=0)
        print(f"{name}: exit {tuner.returncode}, {seconds:.1f} s, {run.peak_megabytes:.0f} MB, {compiled} compiled,", run.events[-1], flush=True)
        return run

    def retimed(self, run: Run) -> dict[Size, float]:
        command = [self.tensile, "client", "--library-file", run.folder, "--json"]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        return {tuple(line["size"]): line["gflops"] for line in map(json.loads, lines)}


def compare(title: str, ours: dict[Size, float], theirs: dict[Size, float]) -> None:
    ratios = [ours.get(size, 1e-9) / speed for size, speed in sorted(theirs.items())]
    close = sum(max(ratio, 1 / ratio) <= 1.02 for ratio in ratios)
    print(f"{title}: geometric mean {geometric_mean(ratios):.3f}, within 2% at {close} of {len(ratios)} sizes")
    print("   ", *(f"{ratio:.3f}" for ratio in ratios), flush=True)


def reported(run: Run) -> dict[Size, float]:
    return {size: winner["gflops"] for size, winner in run.winners().items()}


def tenth(bench: Bench) -> None:
    config = bench.config("large", LARGE_SPACE, MIXED_SIZES)
    full = bench.tune("full", config)
    print(next(event["kernels"] for event in full.events if event["event"] == "stage"), "kernels")
    best = bench.retimed(full)
    short = bench.tune("tenth", config, "--budget", f"{full.seconds * 100:.0f}ms")
    compare("a tenth over the full run", bench.retimed(short), best)


def agreement(bench: Bench) -> None:
    config = bench.config("small", SMALL_SPACE, GRID_SIZES)
    first, second = (bench.tune(name, config) for name in ["first", "second"])
    compare("second over first, by their own times", reported(second), reported(first))


def queue(bench: Bench, configs: list[str], budget: str) -> None:
    run = bench.tune("queue", *configs, "--budget", budget)
    checked = {(event["group"], event["position"]) for event in run.events if event.get("validated")}
    sizes = {event["group"]: event["sizes"] for event in run.events if event.get("name") == "Final"}
    logic = list((run.folder / "3_LibraryLogic").glob("*.yaml"))
    print(f"{len(logic)} logic files; {len(checked)} of {sum(sizes.values())} sizes measured, in {len(sizes)} groups")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["tenth", "agreement", "queue"])
    parser.add_argument("configs", nargs="*")
    parser.add_argument("--budget", default="8m")
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--tensile", default="target/release/tensile")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.tensile, arguments.target, arguments.out or Path(scratch))
        bench.folder.mkdir(parents=True, exist_ok=True)
        if arguments.what == "queue":
            queue(bench, arguments.configs, arguments.budget)
        else:
            {"tenth": tenth, "agreement": agreement}[arguments.what](bench)


if __name__ == "__main__":
    main()
