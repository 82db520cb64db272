#!/usr/bin/env python3
"""Scores a generated library's choice of kernel at sizes that were not tuned, and times the choice itself.

    bench/selector.py [--target cuda] [--type S] [--budget 30s] [--tensile target/release/tensile]

It tunes 200 random sizes, then times every kernel of the library at 100 others. The best kernel of a size is picked in
one pass and timed in a second, so that noise does not favour it. The targets are 95% and 1 microsecond.
"""

import argparse
import json
import math
import random
import subprocess
import tempfile
from pathlib import Path
from statistics import mean

Size = tuple[int, int, int, int]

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


def time_kernels(tensile: str, output: Path, sizes: list[Size], launches: int) -> dict[Size, list[dict]]:
    command = [tensile, "client", "-l", str(output), "--json", "--best-solution=False", "--num-elements-to-validate=0"]
    command += ["--rounds=3", f"--num-enqueues-per-sync={launches}"]
    command += [f"--problem-size={','.join(map(str, size))}" for size in sizes]
    timed: dict[Size, list[dict]] = {size: [] for size in sizes}
    for line in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines():
        measurement = json.loads(line)
        timed[tuple(measurement["size"])].append(measurement)
    return timed


def report(scouted: dict[Size, list[dict]], timed: dict[Size, list[dict]]) -> None:
    shares = []
    for size, kernels in timed.items():
        best = kernels[min(range(len(kernels)), key=lambda kernel: scouted[size][kernel]["microseconds"] or math.inf)]
        chosen = next(kernel for kernel in kernels if kernel["chosen"])
        shares.append((min(1.0, best["microseconds"] / chosen["microseconds"]), size, chosen["kernel"], best["kernel"]))
    for share, size, chosen, best in sorted(shares)[:5]:
        print(f"{share:6.1%} at {size}: chose {chosen}, not {best}")
    average, count = mean(share for share, *_ in shares), len(next(iter(timed.values())))
    print(f"the choice reaches {average:.1%} of the best of {count} kernels, on average over {len(shares)} untuned sizes")


def time_the_choice(library: Path, type_name: str) -> None:
    program = library / "timer"
    flags = [f"-DTYPE=TENSILE_{type_name}", f"-I{library}/include", f"-L{library}/library", "-ltensile_gemm"]
    command = ["cc", "-O2", "-xc", "-", "-o", str(program), *flags, f"-Wl,-rpath,{library}/library"]
    subprocess.run(command, input=TIMER, text=True, check=True)
    subprocess.run([program], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--type", default="S")
    parser.add_argument("--budget", help="search for this long; by default every kernel runs at every size")
    parser.add_argument("--largest", type=int, help="the longest M and N: by default 1024 on the CPU, 8192 on a GPU")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="keep the run and the times in this folder")
    parser.add_argument("--tensile", default="target/release/tensile")
    arguments = parser.parse_args()
    tensile, on_cpu = arguments.tensile, arguments.target == "cpu"
    largest = arguments.largest or (1024 if on_cpu else 8192)
    random.seed(arguments.seed)
    sizes = random_sizes(300, largest, (largest / 4 if on_cpu else largest / 5) ** 3)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.output or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        listing, config, output = folder / "sizes.csv", folder / "config.yaml", folder / "out"
        rows = "".join(f"N,N,{m},{n},{batch},{k}\n" for m, n, batch, k in sizes[:200])
        listing.write_text("transA,transB,M,N,batch,K\n" + rows)
        config.unlink(missing_ok=True)
        subprocess.run([tensile, "new", listing, "--type", arguments.type, "-o", config], check=True)
        budget = ["--budget", arguments.budget] if arguments.budget else []
        tune = [tensile, "tune", config, "-o", output, "--explore", "--target", arguments.target, *budget]
        subprocess.run(tune, check=True, stdout=subprocess.DEVNULL)
        passes = [time_kernels(tensile, output, sizes[200:], 4 if on_cpu else 8) for _ in range(2)]
        (folder / "times.json").write_text(json.dumps([list(timed.values()) for timed in passes]))
        report(*passes)
        time_the_choice(output / "4_LibraryClient", arguments.type)


if __name__ == "__main__":
    main()
