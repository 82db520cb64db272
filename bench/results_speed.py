#!/usr/bin/env python3
"""Times `tensile results` on a large table, on ten times its sizes and its kernels, and past each limit.

Usage: bench/results_speed.py TENSILE
"""

import sys
import tempfile
from pathlib import Path

from check_speed import report

LOGIC_HEAD = "- {MinimumRequiredVersion: 4.44.0}\n"


def write_table(folder: Path, sizes: int, kernels: int) -> None:
    """A CSV with its partner, written row by row so that this process stays small."""
    forks = [(8 << n % 5, 1 + n // 5 % 10, 1 + n // 50) for n in range(kernels)]
    names = [f"Cijk_Ailk_Bljk_SB_MT64x64x{depth}_SE_GSU{split}_WGM{mapping}" for depth, split, mapping in forks]
    folder.mkdir(parents=True)
    with open(folder / "Cijk_Ailk_Bljk_SB_00.csv", "w") as table:
        print("GFlops, SizeI, SizeJ, SizeK, SizeL, LDD, LDC, LDA, LDB, TotalFlops", *names, sep=", ", file=table)
        speeds = [f"{1000 + n * 7919 % 8000}.{n % 10}" for n in range(2 * kernels)]
        for row in range(sizes):
            m, n, k, first = 64 * (1 + row % 100), 64 * (1 + row // 100), 512, row * 31 % kernels
            cells = ", ".join(speeds[first : first + kernels])
            print(row, m, n, 1, k, m, m, m, k, 2 * m * n * k, cells, sep=", ", file=table)
    with open(folder / "Cijk_Ailk_Bljk_SB_00.yaml", "w") as partner:
        print(LOGIC_HEAD + "- ProblemSizes: []", file=partner)
        for depth, split, mapping in forks:
            problem = "ProblemType: {DataType: 0, TransposeB: false, Batched: true}"
            print(f"- {{DepthU: {depth}, GlobalSplitU: {split}, WorkGroupMapping: {mapping}, {problem}}}", file=partner)


def main() -> None:
    command = [sys.argv[1], "results", "--json"]
    with tempfile.TemporaryDirectory() as scratch:
        for sizes, kernels in ((5000, 500), (50_000, 500), (5000, 5000)):
            folder = Path(scratch, f"{sizes}-{kernels}")
            write_table(folder, sizes, kernels)
            report(f"{sizes:,} sizes × {kernels:,} kernels", command + [str(folder)])
        refused = {"aliases": f"- &a [{'x,' * 5000}]\n" + "- *a\n" * 5000, "nesting": "- " + "[" * 1_000_000}
        for name, text in refused.items():
            Path(scratch, "logic.yaml").write_text(LOGIC_HEAD + text)
            report(f"refused: {name}", command + [f"{scratch}/logic.yaml"])
    report("refused: an endless stream", command + ["/dev/zero"])


if __name__ == "__main__":
    main()
