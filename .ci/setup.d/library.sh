# What uses the generated library in its tests: Netlib's BLAS testers, build systems, compilers, NumPy and OpenBLAS.
# The testers run only with the reference BLAS, which apt leaves out once OpenBLAS is there.
library_packages=(libblas-test libblas3 libopenblas0-pthread cmake pkg-config make g++ clang-19 python3-numpy)
if ! dpkg -s "${library_packages[@]}" >/dev/null 2>&1; then
  apt-get install -y -qq --no-install-recommends "${library_packages[@]}"
fi
