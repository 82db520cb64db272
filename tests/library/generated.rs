//! Programs that link or preload a generated library.

use crate::common::{Sandbox, finish};
use crate::{LOGIC, shell, shell_command, standin, with_library};

pub const LINK: &str = "-Imade/include -Lmade/library -ltensile_gemm -Wl,-rpath,$PWD/made/library -pthread -ldl";
const SIZES: &str = "16,16,1,512 128,64,1,16 200,70,2,20 12,20,1,900";

#[test]
fn a_c_program_gets_right_products_of_every_type_at_tuned_and_untuned_sizes() {
    let sandbox = with_library();
    let script = format!("cc -O1 -w $TESTS/check.c {LINK} -o check; ./check cpu {SIZES}");
    shell(&sandbox, &script).exits(0).says("16,16,1,512 Deep").says("128,64,1,16 Wide");
    shell(&sandbox, &format!("cc made/examples/example.c {LINK}; TENSILE_GEMM_LOG=1 ./a.out"))
        .exits(0)
        .says("[58 64; 139 154]")
        .says("tensile_gemm: type=S transA=N transB=N M=2 N=2 batch=1 K=3 kernel=");
}

#[test]
#[ignore = "needs clang-19 and llvm-19"]
fn the_same_program_is_right_on_an_amd_gpu_and_gets_an_error_without_one() {
    let sandbox = Sandbox::new();
    sandbox.write("logic.yaml", LOGIC);
    let mut create = sandbox.command(&["library", "create", "logic.yaml", "-o", "made", "--target", "gfx1103"]);
    finish(standin::use_runtime(&mut create, 6, "gfx1103")).exits(0);
    let mut check = shell_command(&sandbox, &format!("cc -O1 -w $TESTS/check.c {LINK} -o check; ./check hip {SIZES}"));
    let outcome = finish(standin::use_runtime(&mut check, 6, "gfx1103")).exits(0);
    outcome.says("16,16,1,512 Deep").says("128,64,1,16 Wide").says("200,70,2,20 Wide").says("12,20,1,900 Deep");

    let mut client = sandbox.command(&["client", "-l", "made", "--json", "--rounds=1", "--num-enqueues-per-sync=1"]);
    let lines = finish(standin::use_runtime(&mut client, 5, "gfx1103")).exits(0).json();
    assert_eq!(lines.iter().map(|line| line["validation"].as_str().unwrap()).collect::<Vec<_>>(), ["PASSED"; 2]);

    for rocm in [5, 6] {
        let mut elsewhere = shell_command(&sandbox, "./check hip");
        finish(standin::use_runtime(&mut elsewhere, rocm, "gfx1030")).exits(1).says("was made for gfx1103");
    }
}

#[test]
#[ignore = "needs clang-19"]
fn a_kernel_that_spills_stays_only_if_it_was_measured_to_win() {
    let sandbox = Sandbox::new();
    let spilling = LOGIC.replace("fallback", "gfx1103").replace("ThreadTile: [4, 4]", "ThreadTile: [14, 14]");
    for (device, is_kept) in [("Device 15bf", false), ("AMD Radeon 780M", true)] {
        sandbox.write("logic.yaml", spilling.replace("Device 0000", device));
        let mut create = sandbox.command(&["library", "create", "logic.yaml", "-o", "made"]);
        assert_eq!(finish(create.env("TENSILE_CLANG", "clang-19")).exits(0).stderr.contains("spills"), !is_kept);
        let choice = sandbox.run(&["client", "-l", "made", "--selection-only", "-p", "128,64,16"]).exits(0);
        assert_eq!(choice.stdout.contains(",Wide,"), is_kept);
    }
}

#[test]
fn a_library_needs_no_logic() {
    let sandbox = Sandbox::new();
    let create = ["library", "create", "-o", "made", "--target", "cpu"];
    sandbox.run(&create).exits(0).says("--problem-identifier");
    shell(&sandbox, &format!("cc -O1 -w $TESTS/check.c {LINK} -o check; ./check cpu {SIZES}")).exits(0).says("General");
    finish(sandbox.command(&create).env("TENSILE_READY_MADE", "s,half")).exits(1).says("has `HALF`");
}

#[test]
#[ignore = "needs clang-19 and llvm-19"]
fn ready_made_kernels_serve_the_types_that_were_not_tuned() {
    let sandbox = Sandbox::new();
    sandbox.write("logic.yaml", LOGIC);
    let mut create = sandbox.command(&["library", "create", "logic.yaml", "-o", "made", "--target", "gfx1103"]);
    finish(standin::use_runtime(create.env("TENSILE_READY_MADE", "D"), 6, "gfx1103")).exits(0);
    let words = "client -l made --json --rounds=1 --num-enqueues-per-sync=1 -p 144,144,16,8 --problem-identifier";
    let mut client = sandbox.command(&words.split(' ').collect::<Vec<_>>());
    let lines = finish(standin::use_runtime(client.arg("Cijk_Alik_Bljk_DB"), 6, "gfx1103")).exits(0).json();
    assert!(lines[0]["kernel"].as_str().unwrap().contains("ReadyMade"), "{lines:?}");
    assert_eq!(lines[0]["validation"], "PASSED");
    // Only the tuned sizes count as tuned.
    assert_eq!(sandbox.run(&["client", "-l", "made", "--selection-only", "--json"]).exits(0).json().len(), 2);
}

#[test]
#[ignore = "needs clang-19 and llvm-19"]
fn a_run_compiles_the_ready_made_kernels_of_its_own_type_and_names_the_rest() {
    let sandbox = Sandbox::new();
    let config = crate::common::config(crate::common::TWO_KERNELS, "{Exact: [16, 16, 1, 16]}");
    sandbox.write("config.yaml", config.replace("DataType: s", "DataType: d"));
    let mut tune = sandbox.command(&["tune", "config.yaml", "-o", "out", "--target", "hip"]);
    let outcome = finish(standin::use_runtime(tune.env_remove("TENSILE_READY_MADE"), 6, "gfx1103")).exits(0);
    outcome.says("BSS, I8II slowly").says("tensile library create OUT");
    let words = "client -l out --selection-only -p 144,144,16,8 --problem-identifier Cijk_Alik_Bjlk_DB";
    sandbox.run(&words.split(' ').collect::<Vec<_>>()).exits(0).says("ReadyMade");
}

#[test]
fn types_outside_the_c_api_share_one_notice() {
    let sandbox = Sandbox::new();
    for (code, output) in [(5, 6), (10, 0)] {
        sandbox.write(
            &format!("logic/{code}.yaml"),
            LOGIC.replace(
                "DataType: 0",
                &format!("DataType: {code}, DestDataType: {output}, ComputeDataType: {output}"),
            ),
        );
    }
    let outcome = sandbox.run(&["library", "create", "logic", "-o", "made", "--target", "cpu"]).exits(0);
    assert_eq!(outcome.stderr.matches("leaves out").count(), 1, "{}", outcome.stderr);
    outcome.says("Cijk_Ailk_Bljk_4xi8").says(" and Cijk_Ailk_Bljk_F8");
}

#[test]
fn making_a_library_again_removes_its_old_files_and_no_others() {
    let sandbox = with_library();
    sandbox.write("made/source/mine.txt", "mine");
    sandbox.write(
        "logic.yaml",
        LOGIC.replace("TransposeA: false", "TransposeA: true").replace("Deep", "\"x\\\"}; oops\""),
    );
    sandbox.run(&["library", "create", "logic.yaml", "-o", "made", "--target", "cpu"]).exits(0);
    assert_eq!(sandbox.read("made/source/mine.txt"), "mine");
    assert!(!sandbox.path("made/source/ClientParameters_Cijk_Ailk_Bljk_SB.ini").exists());
    sandbox.run(&["client", "-l", "made", "--selection-only"]).exits(0).says("x____oops");

    let before = std::fs::read(sandbox.path("made/library/libtensile_gemm.so")).unwrap();
    let mut failing = sandbox.command(&["library", "create", "logic.yaml", "-o", "made", "--target", "cpu"]);
    finish(failing.env("CC", sandbox.script("broken", "[ \"$1\" = --version ] && echo broken"))).exits(1);
    assert!(before == std::fs::read(sandbox.path("made/library/libtensile_gemm.so")).unwrap());
}

#[test]
fn the_blas_names_accept_what_openblas_accepts() {
    let sandbox = with_library();
    shell(&sandbox, &format!("cc -w $TESTS/blas.c {LINK} -o blas; ./blas names; ./blas edges")).exits(0);
    let stack_bytes: u32 = shell(&sandbox, "TENSILE_GEMM_LOG=1 ./blas stack").exits(0).stdout.trim().parse().unwrap();
    assert!(stack_bytes <= 10_000, "{stack_bytes}");
    for variable in ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"] {
        assert!(shell(&sandbox, &format!("{variable}=1 ./blas threads")).exits(0).stdout.starts_with("1 threads"));
    }
}

#[test]
#[ignore = "needs OpenMP, and two cores"]
fn threads_use_every_core_when_openmp_has_pinned_the_caller() {
    let sandbox = with_library();
    shell(&sandbox, &format!("cc -w $TESTS/blas.c {LINK} -Wl,--no-as-needed -lgomp -o blas")).exits(0);
    let unbound = shell(&sandbox, "./blas threads").exits(0).stdout;
    assert!(!unbound.starts_with("1 threads"));
    assert_eq!(shell(&sandbox, "OMP_PROC_BIND=true ./blas threads").exits(0).stdout, unbound);
}

#[test]
#[ignore = "needs libblas-test"]
fn netlibs_level_3_tests_pass() {
    let sandbox = with_library();
    let script = "blas=$(dirname /usr/lib/*/blas/xblat3s)
        export LD_LIBRARY_PATH=$blas LD_PRELOAD=$PWD/made/library/libtensile_gemm.so TENSILE_GEMM_LOG=1
        for type in s d; do
            $blas/xblat3$type <$blas/${type}blat3.in 2>fortran_$type.log
            cat ${type}blat3.out
            $blas/x${type}cblat3 <$blas/${type}in3 2>c_$type.log
        done";
    let report = shell(&sandbox, script).exits(0).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(!report.contains("FAIL") && !report.contains("SUSPECT") && !report.contains("*****"), "{report}");
    for (letter, name) in [("s", "SGEMM"), ("d", "DGEMM")] {
        let c_name = format!("cblas_{letter}gemm");
        let tests = [
            (name, "TESTS OF ERROR-EXITS"),
            (name, "COMPUTATIONAL TESTS"),
            (&c_name, "TESTS OF ERROR-EXITS"),
            (&c_name, "COLUMN-MAJOR COMPUTATIONAL TESTS"),
            (&c_name, "ROW-MAJOR COMPUTATIONAL TESTS"),
        ];
        for (routine, test) in tests {
            assert!(report.contains(&format!("{routine} PASSED THE {test}")), "{routine} {test}: {report}");
        }
        // The calls came to our library, not to the system's.
        assert!(
            ["fortran", "c"]
                .iter()
                .all(|tester| sandbox.read(&format!("{tester}_{letter}.log")).lines().count() > 10_000)
        );
    }
}

#[test]
#[ignore = "needs g++, clang-19, cmake, make and pkg-config"]
fn the_header_and_the_build_files_work() {
    let sandbox = with_library();
    let project = "cmake_minimum_required(VERSION 3.16)\nproject(example C)\nfind_package(tensile_gemm REQUIRED)\n\
        add_executable(example made/examples/example.c)\ntarget_link_libraries(example tensile_gemm::tensile_gemm)\n";
    sandbox.write("CMakeLists.txt", project);
    let script = "for compiler in 'gcc -xc -std=c99' 'g++ -xc++' 'clang-19 -xc' 'clang-19 -xc++' \
            'clang-19 -xhip -nogpuinc -nogpulib --offload-arch=gfx1103'; do
            echo '#include <tensile_gemm.h>' | $compiler -Wall -Wextra -pedantic -Werror -fsyntax-only -Imade/include -
        done
        cmake -B by_cmake -DCMAKE_PREFIX_PATH=$PWD/made && cmake --build by_cmake && by_cmake/example
        rm made/library/libtensile_gemm.so && make -j2 -C made/source CC='cc -Wall -Werror'
        cc made/examples/example.c $(PKG_CONFIG_PATH=$PWD/made/library/pkgconfig pkg-config --cflags --libs tensile_gemm)
        ./a.out";
    assert_eq!(shell(&sandbox, script).exits(0).stdout.matches("[58 64; 139 154]").count(), 2);
}

#[test]
#[ignore = "needs python3-numpy"]
fn numpy_uses_the_library_through_the_example_and_by_preloading() {
    let sandbox = with_library();
    shell(&sandbox, "/usr/bin/python3 made/examples/example_numpy.py").exits(0).says("agrees with NumPy's");
    let script = "LD_PRELOAD=$PWD/made/library/libtensile_gemm.so TENSILE_GEMM_LOG=1 /usr/bin/python3 -c \
        'import numpy; print((numpy.ones((16, 512), \"f\") @ numpy.ones((512, 16), \"f\")).sum())'";
    shell(&sandbox, script).exits(0).says("131072").says("kernel=Deep");
}

#[test]
fn a_product_in_pieces_is_replayed_only_with_the_same_arguments() {
    let script =
        "runtime=$TESTS/../../assets/runtime; cc -I\"$runtime\" \"$TESTS/replay.c\" \"$runtime/launch.c\"; ./a.out";
    let trace = shell(&Sandbox::new(), script).exits(0).stdout;
    assert_eq!(trace, format!("EGR1R1 EGR2R2 E E E R1 EGEE {}X2E R1 ", "E ".repeat(10)));
}
