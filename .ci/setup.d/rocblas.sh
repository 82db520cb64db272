# Debian 13's rocBLAS and rocblas-bench, unpacked with their own C library. apt gets a source list and state of its
# own, so the system stays as it is.
export TENSILE_TEST_ROCBLAS="$TOOLS/rocblas"
if [ ! -d "$TENSILE_TEST_ROCBLAS" ]; then
  (
    set -eo pipefail
    work=$(mktemp -d "$TOOLS/rocblas.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    mkdir -p lists/partial cache/archives/partial none root
    touch status
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" >sources.list
    apt=(apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/none"
      -o Dir::State::Lists="$work/lists" -o Dir::State::Status="$work/status" -o Dir::Cache="$work/cache"
      -o APT::Sandbox::User=root)
    "${apt[@]}" update
    "${apt[@]}" download librocblas0 librocblas0-bench libc6 libstdc++6 libgcc-s1 libblas3 libgfortran5 libquadmath0
    for package in *.deb; do
      dpkg-deb --fsys-tarfile "$package" | tar -x -C root --exclude='*/library/*'
    done
    mv root "$TENSILE_TEST_ROCBLAS"
  )
fi
