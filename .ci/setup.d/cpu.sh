# The CPU kernels are also built with clang, and for Arm, where they run under emulation.
if ! command -v clang-19 >/dev/null || ! command -v aarch64-linux-gnu-gcc >/dev/null || ! command -v qemu-aarch64 >/dev/null; then
    apt-get install -y -qq --no-install-recommends clang-19 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
fi
