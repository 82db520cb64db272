//! The entry points of cuBLAS and cuBLASLt, with mocks in place of the driver and of the tuned library.

use std::path::PathBuf;
use std::process::Command;

use crate::common::{Sandbox, finish, repository};
use crate::{build_host, matmul, record};

/// A sandbox with the mock driver, and a folder `out` for it.
fn with_driver() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let driver = sandbox.build_library("tests/program/mock/driver.c", "libcuda.so.1", &["-Wl,-soname,libcuda.so.1"]);
    let link = format!("-Wl,--no-as-needed,{},-rpath,{}", driver.display(), sandbox.path("").display());
    let library = "out/4_LibraryClient/library/libtensile_gemm.so";
    sandbox.build_library("tests/program/mock/tuned.c", library, &[&link, "-lm"]);
    matmul::write_epilogues(&sandbox, "sm_90");
    (sandbox, link)
}

fn with_cublas() -> Sandbox {
    let (sandbox, link) = with_driver();
    let versions = sandbox.write("versions", "libcublas.so.13 { global: cublas*; local: *; };");
    let versions = format!("-Wl,--version-script,{}", versions.display());
    let cublas = sandbox.build_library("tests/program/mock/cublas.c", "libcublas.so.13", &[&link, &versions]);
    sandbox.build_library("tests/program/mock/module.c", "module.so", &[&link, cublas.to_str().unwrap()]);
    build_host(&sandbox);
    sandbox
}

#[test]
fn cublas_keeps_the_calls_that_we_lose_or_do_not_match() {
    let sandbox = with_cublas();
    let cases = [
        ("plain", "VVOOVVOOOOOO 0"),
        ("tf32", "VVOOVVVVVVVV 0"),
        ("host", &format!("{}VVVV 0", "VVOO".repeat(12))),
        ("replay", &format!("{}{} 0", "VVOO".repeat(4), "O".repeat(36))),
        ("pedantic", "VVVVVVVVVVVV 0"),
        ("scalars", "VVVVVVVVVVVV 0"),
        ("device", "VVVVVVVVVVVV 0"),
        ("refused", "VVVVVVVVVVVV 15"),
        ("capture", "VVVOOVVOOOO 0"),
        ("near", "VVOOVVOOOOOOV 0"),
    ];
    for (mode, trace) in cases {
        assert_eq!(sandbox.run(&["run", "out", "--", "./host", mode]).exits(0).stdout.trim(), trace, "{mode}");
    }
    let always = |mode| sandbox.run(&["run", "out", "--always", "--", "./host", mode]).exits(0).stdout;
    assert_eq!(always("capture"), "VOOOOOOOOOO 0\n");
    let halves = "DataType: 4, DestDataType: 4, ComputeDataType: 0, HighPrecisionAccumulate: true, TransposeB: true";
    matmul::write_logic(&sandbox, "sm_90", "halves", halves, [8, 6, 3, 4]);
    assert_eq!(
        always("batched"),
        "type 5 NT 8 6 3 4, alpha 2 beta -0.5, leading 9 7 10 10, strides 40 0 70 70\nOVV 0\n"
    );
}

#[test]
fn a_gpus_library_never_gets_the_cpus_calls() {
    let (sandbox, _) = with_driver();
    let blas = sandbox.build_library("tests/program/blas.c", "libblas.so", &[crate::UNBEATABLE]);
    sandbox.build_library("tests/program/module.c", "module.so", &[blas.to_str().unwrap(), "-pthread", "-ldl"]);
    build_host(&sandbox);
    matmul::write_logic(&sandbox, "cpu", "cpu", "DataType: 0, TransposeA: true, TransposeB: false", [16, 24, 1, 32]);
    sandbox.run(&["run", "out", "--always", "--", "./host"]).exits(0).says("vendor 20");
}

#[test]
fn a_gpus_calls_are_recorded_with_its_own_time() {
    let sandbox = with_cublas();
    let recorded = |mode| finish(&mut record(&sandbox, &["./host", mode]));
    recorded("million").exits(0).says("timed few").says("1000000 GEMM calls took 2400.000 s");
    recorded("reset").exits(0).says("12 GEMM calls took 0.029 s");
    recorded("capture").exits(0).says("11 GEMM calls took 0.026 s");
    recorded("batched").exits(0).says("our kernels cannot serve 2 calls");
    assert!(sandbox.read("calls.csv").ends_with("\nN,T,8,6,3,4,HHS,1,1,9,7,10,10,40,0,70,70,0,none\n"));
    recorded("scalars").exits(1).says("12 GEMM calls, but none that our kernels can serve");
    recorded("refused").exits(1).says("though it loaded a GPU's BLAS");
}

#[test]
#[ignore = "needs cuBLAS"]
fn the_descriptors_of_the_real_cublaslt_are_understood() {
    let (sandbox, link) = with_driver();
    let root = PathBuf::from(std::env::var_os("TENSILE_TEST_CUBLAS").expect(".ci/setup.d/nvidia.sh sets it"));
    let mut compile = Command::new("cc");
    compile.arg(repository("tests/program/matmul.c")).arg("-I").arg(root.join("include"));
    compile.arg(root.join("lib/libcublasLt.so.13")).arg(format!("-Wl,-rpath,{}/lib", root.display()));
    finish(compile.args([&link, "-lm", "-o"]).arg(sandbox.path("matmul"))).exits(0);
    assert_eq!(sandbox.run(&["run", "out", "--always", "--", "./matmul"]).exits(0).stdout, matmul::EXPECTED);
}
