#!/usr/bin/env bash
# The checks of a generated library that need an NVIDIA GPU, nvcc and PyTorch: on_cuda.sh TENSILE
set -uo pipefail
tensile=$(realpath "$1") here=$(dirname "$(realpath "$0")") failed=0
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit 1

step() { printf '\n== %s\n' "$*"; "$@" || { echo "FAILED: $*"; failed=1; }; }

# Every type and layout, bad arguments, then threads and graph capture at tuned and untuned sizes.
check() {
  cc -O2 -w "$here/check.c" -I"$1/include" -L"$1/library" -ltensile_gemm -Wl,-rpath,"$PWD/$1/library" -pthread -ldl -o check &&
    ./check cuda 16,16,1,512 128,64,1,16 200,70,2,20 12,20,1,900 64,8,1,4096
}

example() {
  nvcc split/examples/example.c -Isplit/include -Lsplit/library -ltensile_gemm -o example && LD_LIBRARY_PATH="split/library:${LD_LIBRARY_PATH:-}" ./example
}

compare() { "$tensile" client --library-file out --compare "$@" >/dev/null; }

# This logic has a kernel that splits K, and so needs a workspace.
step "$tensile" library create "$here/logic.yaml" -o split --target cuda
step check split
step example
step python3 split/examples/example_torch.py

printf '%s\n' transA,transB,M,N,batch,K N,N,2048,2048,1,2048 N,N,128,64,1,16 N,N,64,8,1,4096 N,N,128,128,16,64 >sizes.csv
for type in S HHS; do step "$tensile" new sizes.csv --type $type -o $type.yaml; done
step "$tensile" tune S.yaml HHS.yaml -o out --target cuda --explore --budget 10s
step check out/4_LibraryClient
step compare
for untuned in Cijk_Alik_Bjlk_SB Cijk_Alik_Bljk_DB Cijk_AlikC_Bljk_CB Cijk_Ailk_Bjlk_BSS_BH Cijk_Alik_Bljk_I8II_BH; do
  step compare --problem-identifier $untuned --problem-size 1024,512,768
done
exit $failed
