#!/usr/bin/env python3
"""Makes a measured file for assets/ready_made on the present GPU. It needs PyYAML.

For each type it tunes a sample of sizes, times all the winners there in every layout, and keeps the few that together
come closest to the best time at every size. It adds the kernel for large sizes with narrow loads, times each of these
with several ways to split K, and chooses again. The sizes are drawn at random from classes of shapes, so none is a
benchmark's. A type whose times are already in OUT is not measured again, so the choice can be redone without a GPU.
"""

import argparse
import json
import math
import os
import random
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

Solution = dict[str, Any]
# By the number of a candidate, its microseconds at each size, or 0 where it cannot run.
Times = dict[int, list[float]]
LAYOUTS = ["NN", "NT", "TN", "TT"]
TUNED_LAYOUTS = ["TN", "NN"]
# What a logic file holds beside a solution's parameters.
RECORDED_KEYS = {"ProblemType", "SolutionIndex", "SolutionNameMin", "MacroTile0", "MacroTile1", "_DepthU"}
# The ways to split K. Kernels that differ only in these share a code object, so one more of them costs no compiling.
WGMMA_SPLITS = [
    {"SplitToFill": groups, "SplitInCluster": in_cluster}
    for groups, in_cluster in [(0, False), (1, False), (1, True), (2, True)]
]
OTHER_SPLITS = [
    {"SplitToFill": groups, "StreamK": stream} for groups, stream in [(1, 0), (2, 0), (3, 0), (1, 1), (2, 1), (4, 1)]
]
# Upstream's codes of the input types.
INPUT_CODES = {0: "S", 1: "D", 2: "C", 3: "Z", 4: "H", 7: "B", 8: "I8"}
MAX_ELEMENTS = 1 << 27
# The kernels of HHS that also serve the rarer types with half inputs.
RARE_HALF_KERNELS = 5


class Size(NamedTuple):
    m: int
    n: int
    batch: int
    k: int


@dataclass
class Type:
    name: str
    inputs: list[str]
    # Its part of the budget.
    share: float
    # The most in the set of one layout, apart from those of `with_narrow_loads`.
    code_objects: int
    # The most multiply-adds of a size, which keeps a launch to about a millisecond.
    max_products: float
    # A kernel is kept if it lowers `loss` by this much. The half types gain most from a tile that fits the size.
    min_gain: float = 0.001


TYPES = [
    Type("HHS", ["H", "B"], 0.37, 20, 3e11, 0.0005),
    Type("S", ["S"], 0.17, 10, 3e10),
    Type("D", ["D"], 0.17, 8, 3e10),
    Type("I8II", ["I8"], 0.13, 7, 3e11),
    Type("C", ["C"], 0.08, 6, 1e10),
    Type("Z", ["Z"], 0.08, 6, 1e10),
]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="such as assets/ready_made/sm_90.yaml")
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--types", default=",".join(kind.name for kind in TYPES))
    parser.add_argument("--budget", type=int, default=600, help="the seconds of tuning for all types together")
    parser.add_argument("--winners-from", type=Path, nargs="*", default=[], help="output folders with more candidates")
    parser.add_argument("--out", type=Path, default=Path("out/ready_made"), help="for the runs")
    parser.add_argument("--tensile", default="tensile", help="the binary")
    return parser.parse_args()


def draw_sizes(kind: Type) -> list[Size]:
    generator = random.Random(1)

    def extent(low: int, high: int, multiple: int = 64) -> int:
        return round(math.exp(generator.uniform(math.log(low), math.log(high))) / multiple) * multiple

    sizes = [Size(8192, 7680, 1, 8192)]
    sizes += [Size(extent(2048, 12288, 128), extent(2048, 8192, 128), 1, extent(1024, 8192)) for _ in range(9)]
    sizes += [Size(extent(512, 5120), extent(384, 2048, 16), 1, extent(128, 4096)) for _ in range(20)]
    sizes += [Size(extent(4096, 28672, 256), n, 1, extent(2048, 14336)) for n in (24, 48, 80, 160, 208, 272, 352, 560)]
    columns = (1, 2, 8, 1, 4, 16, 1, 16, 32, 32, 64, 64, 128, 128)
    sizes += [Size(extent(1024, 16384), n, 1, extent(1024, 8192)) for n in columns]
    sizes += [Size(m, extent(2048, 8192), 1, extent(1024, 4096)) for m in (16, 48)]
    sizes += [
        Size(m, n, 1, k) for m, n, k in ((768, 16, 160000), (128, 192, 40960), (384, 256, 81920), (256, 8, 409600))
    ]
    sizes += [Size(extent(48, 256, 16), extent(64, 512, 16), extent(64, 768), extent(64, 384)) for _ in range(6)]
    sizes += [Size(extent(512, 4096) + 1, extent(512, 4096) - 3, 1, extent(512, 2048) + 5) for _ in range(4)]
    sizes += [Size(m, extent(2048, 8192) + 1, 1, extent(1024, 4096)) for m in (27, 45, 61)]
    sizes += [Size(extent(64, 384), extent(64, 384), 1, extent(64, 1024)) for _ in range(3)]
    for m, n, k in ((1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 0), (1, 1, 1), (1, 1, 1)):
        sizes.append(Size(extent(640, 3072) - m, extent(640, 3072) + n, 1, extent(512, 2048) + k))
    sizes += [Size(extent(64, 448), extent(64, 448, 32), 1, extent(20000, 120000)) for _ in range(4)]
    return list(dict.fromkeys(shrunk(size, kind.max_products) for size in sizes))


def shrunk(size: Size, max_products: float) -> Size:
    """Halves the longest side until the size is quick to time. An aligned side stays aligned."""
    while math.prod(size) > max_products or size.batch * size.k * max(size.m, size.n) > MAX_ELEMENTS:
        side = max(("k", "m", "n"), key=lambda name: getattr(size, name) * (2 if name == "k" else 1))
        length = getattr(size, side)
        size = size._replace(**{side: length // 128 * 64 + length % 64})
    return size


class Runs:
    def __init__(self, given: argparse.Namespace) -> None:
        self.given = given

    def tensile(self, *words: object) -> list[dict[str, Any]]:
        """A kernel that fails makes the command fail too, and is left out later."""
        command = [self.given.tensile, *map(str, words), "--json"]
        environment = os.environ | {"TENSILE_READY_MADE": "0"}
        run = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
        return [json.loads(line) for line in run.stdout.splitlines()]

    def tune(self, kind: Type) -> None:
        """The layouts take the sizes in turn."""
        folder = self.given.out / kind.name
        folder.mkdir(parents=True, exist_ok=True)
        lines = ["transA,transB,M,N,batch,K"]
        for number, size in enumerate(draw_sizes(kind)):
            lines.append(",".join(map(str, [*TUNED_LAYOUTS[number % 2], *size])))
        (folder / "sizes.csv").write_text("\n".join(lines) + "\n")
        self.tensile("new", folder / "sizes.csv", "--type", kind.name, "-o", folder / "config.yaml")
        # A workload ends with a comparison, which is not needed here.
        config = yaml.safe_load((folder / "config.yaml").read_text())
        for _, group in config["BenchmarkProblems"]:
            for item in group["BenchmarkFinalParameters"][0]["ProblemSizes"]:
                item["Exact"] = item["Exact"]["sizes"]
        (folder / "plain.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        budget = max(2, round(self.given.budget * kind.share))
        options = ["--target", self.given.target, "--explore", "--budget", budget]
        self.tensile("tune", folder / "plain.yaml", "-o", folder / "tuned", *options)

    def winners(self, kind: Type) -> list[Solution]:
        """Those of the type's own run, and of the runs in `--winners-from`."""
        runs = [self.given.out / kind.name / "tuned", *self.given.winners_from]
        logics = [logic for run in runs for logic in logics_in(run) if INPUT_CODES.get(logic[4]["DataType"]) in kind.inputs]
        return distinct([without(RECORDED_KEYS, recorded) for logic in logics for recorded in logic[5]])

    def library(self, kind: Type, layout: str, candidates: dict[int, Solution]) -> Path:
        """Makes one with these kernels, each named by its number."""
        folder = self.given.out / kind.name
        tuned = logics_in(folder / "tuned")[0]
        keys = ["OperationType", "DataType", "DestDataType", "ComputeDataType", "HighPrecisionAccumulate", "Batched"]
        problem = {key: tuned[4][key] for key in keys} | {"TransposeA": layout[0] == "T", "TransposeB": layout[1] == "T"}
        named = [solution | {"SolutionNameMin": f"Candidate{number}"} for number, solution in candidates.items()]
        logic = [*tuned[:4], problem, json.loads(json.dumps(named)), [2, 3, 0, 1], [], None]
        (folder / "logic.yaml").write_text(yaml.safe_dump(logic, sort_keys=False, default_flow_style=None))
        shutil.rmtree(folder / "library", ignore_errors=True)
        self.tensile("library", "create", folder / "logic.yaml", "-o", folder / "library")
        return Path(folder, "library")

    def time(self, kind: Type, layout: str, candidates: dict[int, Solution]) -> Times:
        """Only those that pass a check are included."""
        sizes = draw_sizes(kind)
        library = self.library(kind, layout, candidates)
        problem = next(library.glob("source/ClientParameters_*.ini")).stem.removeprefix("ClientParameters_")
        client = ["client", "-l", library, "--problem-identifier", problem]
        client += ["--best-solution", "False", "--rounds", 1, "--sample-time", "150us"]
        checks = self.tensile(*client, "-p", "331,277,2,1031", "-p", "528,272,1,4112")
        wrong = {line["kernel"] for line in checks if line["validation"] in ("FAILED", "INVALID")}
        client += ["--num-elements-to-validate", 0, "--init-alpha", "One", "--init-beta", "Zero"]
        times: Times = {}
        for line in self.tensile(*client, *(f"--problem-size={','.join(map(str, size))}" for size in sizes)):
            if line["kernel"].startswith("Candidate") and line["kernel"] not in wrong:
                row = times.setdefault(int(line["kernel"].removeprefix("Candidate")), [0.0] * len(sizes))
                row[sizes.index(Size(*line["size"]))] = float(f"{line['microseconds'] or 0:.4g}")
        return times

    def measure(self, kind: Type) -> None:
        """Leaves the type's candidates and their times in its folder."""
        self.tune(kind)
        solutions = self.winners(kind)
        winners = dict(enumerate(solutions))
        times = {}
        for layout in LAYOUTS:
            of_winners = self.time(kind, layout, winners)
            chosen = [winners[number] for number in choose(of_winners, kind.code_objects, kind.min_gain)]
            chosen += with_narrow_loads(chosen[0])
            launches = distinct([launch for solution in chosen for launch in launches_of(solution)])
            solutions = distinct(solutions + launches)
            times[layout] = self.time(kind, layout, {solutions.index(launch): launch for launch in launches})
        tuned = self.given.out / kind.name / "tuned"
        origin = json.loads((tuned / "4_LibraryClient/source/origin.json").read_text())
        device = logics_in(tuned)[0][3][0]
        record = {
            "target": origin["target"],
            "measured": {"device": device, "type": kind.name, "units": origin["units"], "sizes": draw_sizes(kind)},
            "budget": self.given.budget,
            "solutions": solutions,
            "times": times,
        }
        self.record_of(kind).write_text(json.dumps(record))

    def record_of(self, kind: Type) -> Path:
        return Path(self.given.out, kind.name, "times.json")


def logics_in(run: Path) -> list[Any]:
    return [yaml.safe_load(file.read_text()) for file in sorted((run / "3_LibraryLogic").glob("*.yaml"))]


def without(keys: set[str], solution: Solution) -> Solution:
    return {key: value for key, value in solution.items() if key not in keys}


def distinct(solutions: list[Solution]) -> list[Solution]:
    return [solution for place, solution in enumerate(solutions) if solution not in solutions[:place]]


def with_narrow_loads(solution: Solution) -> list[Solution]:
    """For an operand that is not aligned. Tuning misses these where only a layout that was not tuned needs them."""
    widths = [] if solution["KernelFamily"] == "Wgmma" else [(1, -1), (-1, 1), (1, 1)]
    return [solution | {"GlobalLoadVectorWidthA": a, "GlobalLoadVectorWidthB": b} for a, b in widths]


def launches_of(solution: Solution) -> list[Solution]:
    """It and other kernels with its code object. None starts early, which only helps back to back."""
    splits = WGMMA_SPLITS if solution["KernelFamily"] == "Wgmma" else OTHER_SPLITS
    return [without({"EarlyStart", "EarlyPrefetch"}, solution) | split for split in [{}, *splits]]


def slowdowns(times: Times, chosen: list[int]) -> list[float]:
    """At each size, the best time of the chosen kernels over the best of all."""
    columns = range(len(next(iter(times.values()))))
    best = [min(row[column] or math.inf for row in times.values()) for column in columns]
    reached = [min(times[number][column] or math.inf for number in chosen) for column in columns]
    return [min(own / least, 100) for own, least in zip(reached, best) if least < math.inf]


def loss(times: Times, chosen: list[int]) -> float:
    """The square gives the worst sizes more weight."""
    return statistics.mean(math.log(slowdown) + 2 * math.log(slowdown) ** 2 for slowdown in slowdowns(times, chosen))


def choose(times: Times, most: int, min_gain: float) -> list[int]:
    """Starts with the best kernel at the first size, which is the largest, and adds the one that helps most."""

    def best_beside(chosen: list[int]) -> int:
        return min(times.keys() - chosen, key=lambda number: loss(times, [*chosen, number]))

    chosen = [min(times, key=lambda number: times[number][0] or math.inf)]
    while len(chosen) < min(most, len(times)):
        more = [*chosen, best_beside(chosen)]
        if loss(times, more) > loss(times, chosen) - min_gain:
            break
        chosen = more
    # An early choice may be redundant beside later ones.
    for place in range(1, len(chosen)):
        chosen[place] = best_beside(chosen[:place] + chosen[place + 1 :])
    return chosen


def flow(value: object) -> str:
    return yaml.safe_dump(value, default_flow_style=True, width=math.inf, sort_keys=False).strip()


def set_text(kind: Type, layout: str, target: str, solutions: list[Solution], times: Times) -> str:
    """The set of one layout. It refers to its type's sizes by an anchor."""
    chosen = choose(times, len(times), kind.min_gain)
    reached = slowdowns(times, chosen)
    mean = math.prod(reached) ** (1 / len(reached))
    print(
        f"{kind.name} {layout}: of {len(times)} kernels, the set takes {mean:.3f} of the best time, at worst {max(reached):.2f}"
    )
    head = f"- targets: [{target}]\n  inputs: {flow(kind.inputs)}\n  layouts: [{layout}]\n  measured: *{kind.name}\n"
    anchors = [f"{kind.name}_{layout}_{place}" for place in range(len(chosen))]
    text = head + ("  types: [HHS, BBS]\n" if kind.name == "HHS" else "") + "  kernels:\n"
    for anchor, number in zip(anchors, chosen):
        text += (
            f"    - &{anchor}\n      solution: {flow(solutions[number])}\n      microseconds: {flow(times[number])}\n"
        )
    if kind.name == "HHS":
        text += head + f"  kernels: [{', '.join('*' + anchor for anchor in anchors[:RARE_HALF_KERNELS])}]\n"
    return text


def main() -> None:
    given = arguments()
    runs = Runs(given)
    kinds = [kind for kind in TYPES if kind.name in given.types.split(",")]
    for kind in kinds:
        if runs.record_of(kind).exists():
            print(f"{kind.name} is not measured again; to do that, remove {runs.record_of(kind).parent}")
        else:
            runs.measure(kind)
    text = (
        "# Made by bench/ready_made.py. Every time is a lone call's, on the device and in the type that `measured` names.\n"
        "# Other types that a set serves, and conjugated operands, were not timed.\n"
    )
    for kind in kinds:
        record = json.loads(runs.record_of(kind).read_text())
        sets = f"\n# {kind.name}, with --budget {record['budget']}\n"
        for layout, times in record["times"].items():
            by_candidate = {int(number): row for number, row in times.items()}
            sets += set_text(kind, layout, record["target"], record["solutions"], by_candidate)
        text += sets.replace(f"measured: *{kind.name}\n", f"measured: &{kind.name} {flow(record['measured'])}\n", 1)
    given.output.write_text(text)


if __name__ == "__main__":
    main()
