#!/usr/bin/env python3
"""Times the reading of logic files and results, and the memory of `tensile library create` over 500 logic files.

    bench/logic_files.py LOGIC_FOLDER [--target cpu] [--tensile target/release/tensile]

The files of the folder are used in turn until there are 500. The targets are 300 ms for a file of 1.8 MB, and 1 GB.
"""

import argparse
import itertools
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path


def measure(label: str, command: list[str | Path], repeats: int) -> None:
    """Prints the least time and the peak memory of a command, or of the largest program that it starts."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"{label}: the command failed")
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000))
    seconds, processor_seconds, megabytes = min(runs)
    print(f"{label}: {seconds:.3f} s ({processor_seconds:.3f} s of processor time), {megabytes:.0f} MB")


def write_table(path: Path, sizes: int, kernels: int) -> None:
    names = ", ".join(f"Cijk_Ailk_Bljk_SB_MT64x64x8_K{kernel}" for kernel in range(kernels))
    with path.open("w") as table:
        table.write(f"GFlops, SizeI, SizeJ, SizeK, SizeL, LDD, LDC, LDA, LDB, TotalFlops, {names}\n")
        for m in range(1, sizes + 1):
            speeds = ", ".join(f"{random.uniform(1, 20000):.2f}" for _ in range(kernels))
            table.write(f"{m - 1}, {m}, 64, 1, 64, {m}, {m}, {m}, 64, {m * 8192}, {speeds}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--tensile", default="target/release/tensile")
    arguments = parser.parse_args()
    tensile, files = arguments.tensile, sorted(arguments.folder.resolve().rglob("*.yaml"))
    largest = max(files, key=lambda file: file.stat().st_size)
    measure(f"reading {largest.name} ({largest.stat().st_size / 1e6:.1f} MB)", [tensile, "results", largest], 9)
    with tempfile.TemporaryDirectory() as scratch:
        table, many = Path(scratch, "table.csv"), Path(scratch, "logic")
        write_table(table, 5000, 500)
        measure("reading 5,000 sizes by 500 kernels", [tensile, "results", table], 5)
        many.mkdir()
        for number, file in zip(range(500), itertools.cycle(files)):
            (many / f"{number}_{file.name}").symlink_to(file)
        megabytes = sum(file.stat().st_size for file in many.iterdir()) / 1e6
        create = [tensile, "library", "create", many, "-o", Path(scratch, "out"), "--target", arguments.target]
        measure(f"creating a library from 500 files ({megabytes:.0f} MB)", create, 1)


if __name__ == "__main__":
    main()
