#!/usr/bin/env bash
# The checks of a generated library that need an NVIDIA GPU, nvcc and PyTorch: on_cuda.sh TENSILE [OUTPUT_FOLDER...]
# Each output folder must be of a run on this GPU with one problem type. With none, S and HHS are tuned briefly.
set -uo pipefail
tensile=$(realpath "$1") here=$(dirname "$(realpath "$0")") runs=()
for run in "${@:2}"; do runs+=("$(realpath "$run")"); done
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit 1

# Steps run side by side, since none is judged by its speed. Each prints its output when it ends.
step() {
  { output=$("$@" 2>&1) || { output+=$'\n'"FAILED: $*" && touch failed; }; printf '\n== %s\n%s\n' "$*" "$output"; } &
}

# Every type and layout, bad arguments, then threads and graph capture at tuned and untuned sizes.
check() {
  local program && program=$(mktemp -p "$work")
  cc -std=gnu11 -O2 -w "$here/check.c" -I"$1/include" -L"$1/library" -ltensile_gemm -Wl,-rpath,"$1/library" -pthread -ldl \
    -o "$program" && "$program" cuda 16,16,1,512 128,64,1,16 200,70,2,20 12,20,1,900 64,8,1,4096 131,130,1,67
}

example() {
  nvcc split/examples/example.c -Isplit/include -Lsplit/library -ltensile_gemm -o example &&
    LD_LIBRARY_PATH="split/library:${LD_LIBRARY_PATH:-}" ./example
}

compare() { "$tensile" client --compare --rounds 1 --library-file "$@" >/dev/null; }

tune() {
  printf '%s\n' transA,transB,M,N,batch,K N,N,2048,2048,1,2048 N,N,128,64,1,16 N,N,64,8,1,4096 N,N,128,128,16,64 >"$1.csv"
  "$tensile" new "$1.csv" --type "$1" -o "$1.yaml" && "$tensile" tune "$1.yaml" -o "$1" --target cuda --explore --budget 10s
}

# This logic has a kernel that splits K, and so needs a workspace.
step "$tensile" library create "$here/logic.yaml" -o split --target cuda
step env TENSILE_READY_MADE=BBS "$tensile" library create -o made --target cuda
if [ ${#runs[@]} = 0 ]; then
  for type in S HHS; do step tune $type && runs+=("$work/$type"); done
fi
wait

step check "$work/split"
step example
step env PYTHONPATH=made/examples python3 "$here/pieces.py"
step python3 split/examples/example_torch.py
for run in "${runs[@]}"; do
  step check "$run/4_LibraryClient"
  step compare "$run" --num-problems 4
done
for untuned in Cijk_Alik_Bjlk_SB Cijk_Alik_Bljk_DB Cijk_AlikC_Bljk_CB Cijk_Ailk_Bjlk_BSS_BH Cijk_Alik_Bljk_I8II_BH; do
  step compare split --problem-identifier $untuned --problem-size 1024,512,768
done
wait
[ ! -e failed ] && echo "All passed"
