#!/usr/bin/env python3
"""Scores a generated library's choice of kernel at sizes that were not tuned, and times the choice itself.

    bench/selector.py [--target cuda] [--type S] [--budget 30s] [--output DIR] [--tensile target/release/tensile]
    bench/selector.py --rescore DIR

It tunes 200 random sizes, then times every kernel of the library at 100 others. The best kernel of a size is picked in
one pass and timed in a second, so that noise does not favour it. The targets are 95% and 1 microsecond.

--output keeps the run and all times. --rescore makes that run's library again with another build of tensile, and
scores its choices against the kept times, which needs the target's compiler but not the device.
"""

import argparse
import ctypes
import json
import math
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import TypedDict

Size = tuple[int, int, int, int]

TUNED_SIZES = 200
TYPES = ["S", "D", "C", "Z", "H", "HHS", "HSS", "BBS", "BSS", "I8II"]


class Timed(TypedDict):
    """One size, with each kernel's microseconds in the two passes. A kernel that does not take the size is left out."""

    size: list[int]
    passes: list[dict[str, float]]


# The time of tensile_kernel_name for a size that it has not seen, and then for the same sizes again.
TIMER = r"""
#include <stdio.h>
#include <time.h>
#include <tensile_gemm.h>
static double pass(int rounds) {
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int i = 0; i < 1000 * rounds; i++) tensile_kernel_name(TYPE, 'N', 'N', 37 + i % 1000, 1500 - i % 1000, 333, 1);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / (1000 * rounds);
}
int main(void) {
    double first = pass(1);
    printf("choosing takes %.2f us for a new size, and %.3f us for a repeated one\n", first, pass(1000));
}
"""


def random_sizes(count: int, largest: int, most_work: float) -> list[Size]:
    """Sides are even in their logarithm. One size in five is skinny, and one in eight is a batch."""

    def side(low: int, high: int) -> int:
        value = round(math.exp(random.uniform(math.log(low), math.log(high))))
        return value if value < 32 or random.random() < 0.25 else value // 8 * 8

    sizes: dict[Size, None] = {}
    while len(sizes) < count:
        n = side(1, 16) if random.random() < 0.2 else side(16, largest)
        size = (side(16, largest), n, side(2, 64) if random.random() < 0.125 else 1, side(16, 2 * largest))
        if math.prod(size) <= most_work and size[0] * size[2] * max(size[1], size[3]) <= 2 * largest**2:
            sizes[size] = None
    return list(sizes)


def tune(arguments: argparse.Namespace, folder: Path, sizes: list[Size]) -> None:
    listing, config = folder / "sizes.csv", folder / "config.yaml"
    listing.write_text("transA,transB,M,N,batch,K\n" + "".join(f"N,N,{m},{n},{batch},{k}\n" for m, n, batch, k in sizes))
    config.unlink(missing_ok=True)
    subprocess.run([arguments.tensile, "new", listing, "--type", arguments.type, "-o", config], check=True)
    command = [arguments.tensile, "tune", config, "-o", folder / "out", "--explore", "--target", arguments.target]
    subprocess.run(command + (["--budget", arguments.budget] if arguments.budget else []), stdout=subprocess.DEVNULL)


def time_kernels(arguments: argparse.Namespace, library: Path, kernels: int, sizes: list[Size]) -> list[Timed]:
    """Each size is given to the client twice. The sizes that are not reached in time are left out."""
    command = [arguments.tensile, "client", "-l", library, "--json", "--best-solution=False"]
    command += ["--num-elements-to-validate=0", f"--rounds={arguments.rounds}", "--init-alpha=One", "--init-beta=Zero"]
    command += ["--sample-time=200us" if arguments.target == "cpu" else "--num-enqueues-per-sync=8"]
    command += [f"--problem-size={','.join(map(str, size))}" for size in sizes for _ in range(2)]
    timed: list[Timed] = []
    deadline, lines = time.monotonic() + arguments.seconds, []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        for text in client.stdout or []:
            lines.append(json.loads(text))
            if len(lines) < 2 * kernels:
                continue
            halves = lines[:kernels], lines[kernels:]
            passes = [{line["kernel"]: line["microseconds"] for line in half if line["microseconds"]} for half in halves]
            timed.append({"size": lines[0]["size"], "passes": passes})
            lines = []
            if time.monotonic() > deadline:
                client.terminate()
                break
    return timed


class Library:
    """The NN kernels of one type in a generated library."""

    def __init__(self, folder: Path, type_name: str) -> None:
        self.folder, self.type_name = folder, type_name
        self.calls = ctypes.CDLL(str(folder / "library" / "libtensile_gemm.so"))
        self.calls.tensile_manifest.restype = self.calls.tensile_kernel_name.restype = ctypes.c_char_p
        self.calls.tensile_kernel_name.argtypes = [ctypes.c_int, ctypes.c_char, ctypes.c_char] + 4 * [ctypes.c_int64]
        manifest = json.loads(self.calls.tensile_manifest())
        self.target: str = manifest["target"]
        self.kernels: list[str] = next(problem["kernels"] for problem in manifest["problems"] if problem["sizes"])

    def choice(self, size: list[int]) -> str:
        m, n, batch, k = size
        return self.calls.tensile_kernel_name(TYPES.index(self.type_name), b"N", b"N", m, n, k, batch).decode()

    def time_the_choice(self, program: Path) -> None:
        flags = [f"-DTYPE=TENSILE_{self.type_name}", f"-I{self.folder}/include", f"-L{self.folder}/library"]
        command = ["cc", "-O2", "-xc", "-", "-o", program, *flags, "-ltensile_gemm", f"-Wl,-rpath,{self.folder}/library"]
        subprocess.run(command, input=TIMER, text=True, check=True)
        subprocess.run([program], check=True)


def report(library: Library, timed: list[Timed]) -> None:
    shares = []
    for entry in timed:
        (scouted, times), chosen = entry["passes"], library.choice(entry["size"])
        best = min(scouted, key=scouted.__getitem__)
        shares.append((min(1.0, times[best] / times[chosen]), entry["size"], chosen, best))
    for share, size, chosen, best in sorted(shares)[:5]:
        print(f"{share:6.1%} at {size}: chose {chosen}, not {best}")
    average, count = mean(share for share, *_ in shares), len(library.kernels)
    print(f"the choice reaches {average:.1%} of the best of {count} kernels, over {len(shares)} untuned sizes", flush=True)


def measure(arguments: argparse.Namespace, folder: Path) -> tuple[Library, list[Timed]]:
    on_cpu = arguments.target == "cpu"
    largest = arguments.largest or (1024 if on_cpu else 8192)
    random.seed(arguments.seed)
    sizes = random_sizes(TUNED_SIZES + arguments.untuned, largest, (largest / 4 if on_cpu else largest / 5) ** 3)
    folder.mkdir(parents=True, exist_ok=True)
    tune(arguments, folder, sizes[:TUNED_SIZES])
    library = Library(folder / "out" / "4_LibraryClient", arguments.type)
    timed = time_kernels(arguments, library.folder, len(library.kernels), sizes[TUNED_SIZES:])
    (folder / "times.json").write_text(json.dumps({"target": library.target, "type": arguments.type, "timed": timed}))
    return library, timed


def rescore(tensile: str, kept: Path, scratch: Path) -> tuple[Library, list[Timed]]:
    record = json.loads((kept / "times.json").read_text())
    subprocess.run([tensile, "library", "create", kept / "out", "-o", scratch, "--target", record["target"]], check=True)
    return Library(scratch, record["type"]), record["timed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--type", default="S", choices=TYPES)
    parser.add_argument("--budget", help="search for this long; by default every kernel runs at every size")
    parser.add_argument("--largest", type=int, help="the longest M and N: by default 1024 on the CPU, 8192 on a GPU")
    parser.add_argument("--untuned", type=int, default=100, help="how many other sizes to time")
    parser.add_argument("--rounds", type=int, default=3, help="samples of each kernel in a pass")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop timing the other sizes after this long")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="keep the run and the times in this folder")
    parser.add_argument("--rescore", type=Path, metavar="DIR", help="score against the times that --output kept")
    parser.add_argument("--tensile", default="target/release/tensile")
    arguments = parser.parse_args()
    if not shutil.which(arguments.tensile):
        parser.error(f"there is no {arguments.tensile}: run `cargo build --release`, or name one with --tensile")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.rescore:
            library, timed = rescore(arguments.tensile, arguments.rescore, Path(scratch))
        else:
            library, timed = measure(arguments, (arguments.output or Path(scratch)).resolve())
        report(library, timed)
        library.time_the_choice(Path(scratch, "timer"))


if __name__ == "__main__":
    main()
