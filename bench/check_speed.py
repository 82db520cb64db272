#!/usr/bin/env python3
"""Times `tensile check` on a folder of configs, on ten times its largest file, and on files past each limit.

Usage: bench/check_speed.py TENSILE CONFIG_FOLDER [TARGET]
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

REPEATS = 3
HEAD = "BenchmarkProblems:\n- - {DataType: s, Batched: true}\n"


def report(name: str, command: list[str]) -> None:
    """Prints the time, the CPU time, the peak memory and the exit code of the median run."""
    runs = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, process.returncode))
    seconds, cpu, kilobytes, code = sorted(runs)[REPEATS // 2]
    print(f"{name:<34}{seconds * 1000:7.0f} ms{cpu * 1000:7.0f} ms of CPU{kilobytes / 1000:6.0f} MB   exit {code}")


def tenfold(config: Path) -> str:
    """A config with each of its sizes listed ten times."""
    lines = config.read_text().splitlines(keepends=True)
    return "".join(line * 10 if line.lstrip().startswith("- Exact") else line for line in lines)


def trillion() -> str:
    names = ["DepthU", "GlobalSplitU", "WorkGroupMapping", "LdsPadA", "LdsPadB", "PrefetchLocalRead"]
    return HEAD + "  - ForkParameters:\n" + "".join(f"    - {name}: {list(range(1, 101))}\n" for name in names)


def past_the_limits() -> dict[str, str]:
    sizes = "  - BenchmarkFinalParameters: [ProblemSizes: [Range: [[1, 1, 400], [1, 1, 600], [1], [8]]]]\n"
    aliases = "".join(f"l{level + 1}: &l{level + 1} [*l{level}, *l{level}, *l{level}]\n" for level in range(30))
    return {
        "refused: file size": HEAD + "#\n" * 5_000_000,
        "refused: nesting": HEAD + "a: " + "[" * 1_000_000,
        "refused: aliases": HEAD + "l0: &l0 x\n" + aliases,
        "refused: values": HEAD + "a: [" + "a, " * 2_000_000 + "]",
        "refused: sizes": HEAD + sizes * 1000,
        "refused: values to try": HEAD + "  - ForkParameters: [DepthU: [" + "8, " * 700_000 + "]]",
        "refused: groups": HEAD + "  - {}\n" * 100_000,
        "refused: 300,000 unknown keys": HEAD + "".join(f"key{number}: 1\n" for number in range(300_000)),
    }


def write_cases(largest: Path, scratch: str) -> dict[str, list[Path]]:
    made = {"ten times the largest": tenfold(largest), "10^12 permutations": trillion(), **past_the_limits()}
    cases = {name: [Path(scratch, f"{number}.yaml")] for number, name in enumerate(made)}
    for name, text in made.items():
        cases[name][0].write_text(text)
    return cases


def main() -> None:
    tensile, folder = sys.argv[1], Path(sys.argv[2])
    check = [tensile, "check", "--json", "--target", sys.argv[3] if len(sys.argv) > 3 else "cpu"]
    configs = sorted(folder.rglob("*.yaml"))
    largest = max(configs, key=lambda path: path.stat().st_size)
    cases = {f"all {len(configs)} files": configs, f"the largest ({largest.stat().st_size:,} bytes)": [largest]}
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory starts at its parent's, so the large texts are made in another process.
        with ProcessPoolExecutor(1) as pool:
            cases |= pool.submit(write_cases, largest, scratch).result()
        for name, paths in cases.items():
            report(name, check + [str(path) for path in paths])


if __name__ == "__main__":
    main()
