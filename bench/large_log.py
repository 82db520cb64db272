#!/usr/bin/env python3
"""Times `tensile new` on a generated log of every kind of record, and reports its peak memory.

    bench/large_log.py [--megabytes 1000] [--sizes 5000] [--tensile target/release/tensile]

The targets for 1000 MB are 15 s and 100 MB. With --sizes 0, nearly every call has a size of its own.
"""

import argparse
import itertools
import random
import resource
import subprocess
import tempfile
import time
from pathlib import Path

LINES = [
    "./rocblas-bench -f gemm -r f32_r --transposeA N --transposeB N -m {m} -n {n} -k {k} --alpha 1 --lda {m} --ldb {k} "
    "--beta 0 --ldc {m}\n",
    "hipblaslt-bench --api_method c -m {m} -n {n} -k {k} --lda {k} --ldb {k} --ldc {m} --ldd {m} --alpha 1.0 --beta 0.0 "
    "--transA T --transB N --batch_count 1 --a_type f16_r --b_type f16_r --c_type f16_r --d_type f16_r "
    "--compute_type f32_r\n",
    "rocblas_dgemm,N,T,{m},{n},{k},1,0x7f3c5e200000,{m},0x7f3c5e400000,{n},0,0x7f3c5e600000,{m},atomics_allowed\n",
    "- {{ rocblas_function: rocblas_sgemm, transA: T, transB: N, M: {m}, N: {n}, K: {k}, lda: {k}, call_count: 3 }}\n",
    "GemmTunableOp_BFloat16_TN,tn_{m}_{n}_{k}_ld_{k}_{k}_{m}\n",
    "step {m}: loss 0.{n}, learning rate 0.000{k}\n",
]


def write_log(path: Path, megabytes: int, sizes: int) -> None:
    def lines(count: int) -> str:
        forms = itertools.islice(itertools.cycle(LINES), count)
        return "".join(form.format(**{name: random.randrange(1, 8192) for name in "mnk"}) for form in forms)

    repeated = lines(sizes)
    with path.open("w") as log:
        while log.tell() < megabytes * 1_000_000:
            log.write(repeated or lines(5000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--sizes", type=int, default=5000)
    parser.add_argument("--tensile", default="target/release/tensile")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "calls.log")
        write_log(log, arguments.megabytes, arguments.sizes)
        start = time.monotonic()
        subprocess.run([arguments.tensile, "new", log, "-o", Path(folder, "config.yaml")], check=True)
        seconds, usage = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{log.stat().st_size / 1e6:.0f} MB in {seconds:.1f} s, with a peak of {usage.ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    main()
