//! Debian's `rocblas-bench -v 1`, which checks each product against its own BLAS.

use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSection};

use crate::common::{TENSILE, finish};
use crate::{CODE_OBJECT, standin, tool_output, tuned_folder};

/// Input, output and compute.
type Types = [&'static str; 3];

pub const S: Types = ["f32_r"; 3];
pub const HHS: Types = ["f16_r", "f16_r", "f32_r"];

pub struct Call {
    types: Types,
    layout: &'static str,
    strided: bool,
    /// M, N and K; the batch is 2.
    size: [u32; 3],
    flags: &'static str,
}

#[derive(Debug)]
pub struct Run {
    pub kernel: String,
    error: f64,
}

fn root() -> PathBuf {
    std::env::var_os("TENSILE_TEST_ROCBLAS").expect(".ci/setup.d/rocblas.sh sets it").into()
}

/// Starts a program through the C library that this rocBLAS was built for, on the stand-in as a gfx1103.
fn with_rocblas(program: &Path, folder: &Path) -> Command {
    let libraries = root().join("usr/lib/x86_64-linux-gnu");
    let search = std::env::join_paths([standin::root(5).join("lib"), libraries.clone(), libraries.join("blas")]);
    let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
    command.arg("--library-path").arg(search.unwrap()).arg(program).env("ROCBLAS_TENSILE_LIBPATH", folder);
    standin::use_runtime(&mut command, 5, "gfx1103/integrated");
    command
}

impl Call {
    pub fn new(types: Types, layout: &'static str, strided: bool) -> Self {
        Self { types, layout, strided, size: [131, 70, 37], flags: "--alpha 2 --beta 3" }
    }

    pub fn run(&self, folder: &Path) -> Run {
        let (Self { types: [input, output, compute], size: [m, n, k], flags, .. }, (a, b)) =
            (self, self.layout.split_at(1));
        // Odd distances leave most lines aligned to one element only.
        let leading = m.max(n).max(k) + 2;
        let stride = (leading + 4) * leading + 1;
        let words = format!(
            "-v 1 -i 1 -j 0 --initialization rand_int -f gemm_{}batched_ex --batch_count 2 {flags} \
             --a_type {input} --b_type {input} --c_type {output} --d_type {output} --compute_type {compute} \
             --transposeA {a} --transposeB {b} -m {m} -n {n} -k {k} --lda {leading} --ldb {} --ldc {leading} --ldd {} \
             --stride_a {stride} --stride_b {stride} --stride_c {stride} --stride_d {stride}",
            if self.strided { "strided_" } else { "" },
            leading + 1,
            leading + 3,
        );
        let mut command = with_rocblas(&root().join("usr/libexec/rocm/librocblas0-bench/rocblas-bench"), folder);
        let outcome = finish(command.args(words.split(' ')).env("TENSILE_DB", "0x8000")).exits(0).says("norm_error_1");
        assert!(!outcome.stderr.contains("stand-in"), "{}", outcome.stderr);
        let kernel = outcome.stdout.lines().find_map(|line| line.strip_prefix("Running kernel: ")).unwrap().to_owned();
        Run { kernel, error: outcome.stdout.trim().rsplit(',').next().unwrap().trim().parse().unwrap() }
    }
}

impl Run {
    /// The inputs are small whole numbers, so every type is exact or rounds once, as the reference does.
    pub fn is_right(&self) -> bool {
        self.error < 1e-6 && self.kernel.contains("_Tuner_")
    }
}

#[test]
#[ignore = "needs rocblas-bench"]
fn rocblas_runs_our_tuned_kernels_in_every_layout() {
    let (_sandbox, folder) = tuned_folder(&[]);
    for (types, family) in [(S, "_MT64x32x8_Tuner_Simt_"), (HHS, "_MT64x32x32_Tuner_Wmma_")] {
        for (layout, strided) in
            ["NN", "NT", "TN", "TT"].into_iter().flat_map(|layout| [(layout, true), (layout, false)])
        {
            let run = Call::new(types, layout, strided).run(&folder);
            assert!(run.is_right() && run.kernel.contains(family), "{layout}: {run:?}");
            assert_eq!(run.kernel.contains("_GB_"), !strided);
        }
    }
}

#[test]
#[ignore = "needs rocblas-bench"]
fn rocblas_runs_the_general_kernel_of_every_other_type() {
    let (_sandbox, folder) = tuned_folder(&[]);
    let others = [
        (["f64_r"; 3], "NT"),
        (["f32_c"; 3], "CN"),
        (["f64_c"; 3], "TC"),
        (["f16_r"; 3], "TN"),
        (["f16_r", "f32_r", "f32_r"], "TN"),
        (["bf16_r", "bf16_r", "f32_r"], "NN"),
        (["bf16_r", "f32_r", "f32_r"], "TT"),
        (["i8_r", "i32_r", "i32_r"], "TN"),
    ];
    for (turn, (types, layout)) in others.into_iter().enumerate() {
        let run = Call { size: [70, 33, 19], ..Call::new(types, layout, turn % 2 == 0) }.run(&folder);
        assert!(run.is_right() && run.kernel.contains("_General_"), "{run:?}");
    }
    // rocBLAS turns an alpha of 0 into a K of 0, which is near to no tuned size.
    let run = Call { flags: "--alpha 0 --beta 3", ..Call::new(S, "NN", false) }.run(&folder);
    assert!(run.is_right() && run.kernel.contains("_General_"), "{run:?}");
}

#[test]
#[ignore = "needs rocblas-bench"]
fn an_old_rocblas_splits_k_only_where_its_workspace_is_checked() {
    let long = |types, strided| Call { size: [17, 15, 300], ..Call::new(types, "NN", strided) };
    let (_sandbox, for_old) = tuned_folder(&["--rocm", "5.5.1"]);
    for call in [long(S, true), long(S, false), long(HHS, true), long(HHS, false)] {
        let run = call.run(&for_old);
        assert!(run.is_right() && run.kernel.contains("_GSU4_"), "{run:?}");
    }
    let cramped = Call { flags: "--alpha 2 --beta 3 --workspace 1024", ..long(S, true) }.run(&for_old);
    let (_sandbox, for_all) = tuned_folder(&[]);
    for run in [cramped, long(S, true).run(&for_all)] {
        assert!(run.is_right() && !run.kernel.contains("_GSU"), "{run:?}");
    }
}

#[test]
#[ignore = "needs rocblas-bench"]
fn the_client_compares_with_the_real_rocblas() {
    let (sandbox, folder) = tuned_folder(&[]);
    let create = ["library", "create", "logic/phoenix_Cijk_SB_false_true.yaml", "-o", "made"];
    finish(standin::use_runtime(&mut sandbox.command(&create), 5, "")).exits(0);
    let mut client = with_rocblas(TENSILE.as_ref(), &folder);
    client.args("client -l made -p 40,30,2,20 --compare --json --rounds 1 --num-enqueues-per-sync 1".split(' '));
    let outcome = finish(client.current_dir(sandbox.path(""))).exits(0);
    // A vendor's wrong product, as from arguments in the wrong order, would be a warning.
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert!(outcome.json()[0]["vendor"] == "rocBLAS" && outcome.json()[0]["ratio"].is_f64(), "{}", outcome.stdout);
}

#[test]
#[ignore = "needs rocblas-bench"]
fn a_kernel_made_wrong_on_purpose_is_found_wrong() {
    const NO_OPERATION: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
    let (_sandbox, folder) = tuned_folder(&[]);
    let (call, path) = (Call::new(S, "NN", true), folder.join(CODE_OBJECT));
    let sound = call.run(&folder);
    assert!(sound.is_right(), "{sound:?}");

    let mut code = std::fs::read(&path).unwrap();
    let file = object::File::parse(&*code).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let distance = text.address() - text.file_range().unwrap().0;
    let listing = tool_output("llvm-objdump-19", &[&format!("--disassemble-symbols={}", sound.kernel)], &path);
    // Every fifth multiply-add goes, unless it is paired with another operation. A line ends in `// ADDRESS: WORD…`.
    for line in listing.lines().filter(|line| line.split("::").all(|half| half.contains("fmac_f32"))).step_by(5) {
        let (address, words) = line.rsplit_once("// ").unwrap().1.split_once(':').unwrap();
        let start = (u64::from_str_radix(address, 16).unwrap() - distance) as usize;
        let filler = NO_OPERATION.repeat(words.split_whitespace().count());
        code[start..start + filler.len()].copy_from_slice(&filler);
    }
    std::fs::write(&path, code).unwrap();
    let wrong = call.run(&folder);
    assert!(wrong.kernel == sound.kernel && wrong.error > 0.01, "{wrong:?}");
}
