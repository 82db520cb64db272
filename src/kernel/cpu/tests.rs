//! Compiles kernels for seeded random solutions and runs them in `tests/cpu/check.c`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;

use crate::kernel::{Kernel, explore, families, general_solution, generate};
use crate::model::problem::DataType::{self, *};
use crate::model::problem::{Activation, Epilogue, ProblemType, ZeroPad};
use crate::model::solution::{Solution, Space, default_solution};
use crate::model::target::{Chip, Cpu, Target};

#[test]
fn single_and_double_are_right_in_every_family_and_layout() {
    let mut checker = Checker::native(&[], 1);
    for layout in 0..4 {
        let problem = gemm([[Single, Double][layout % 3 % 2]; 3], layout);
        for family in families(&problem, &checker.target.clone()) {
            checker.check_random_solution(&problem, family.name, "random", 150);
        }
    }
}

#[test]
fn skinny_sizes_are_right_in_this_cpus_vectors_and_in_the_widest() {
    let mut widest = Checker::new(Cpu::Avx512, "cc", &["-Wno-psabi"], 8);
    // The compiler then makes them of narrower ones, so any CPU runs them.
    widest.instruction_flags = &[];
    Checker::native(&[], 9).check_skinny_families();
    widest.check_skinny_families();
}

#[test]
fn every_other_problem_type_is_right() {
    let mut checker = Checker::native(&[], 2);
    for problem in other_problems() {
        checker.check_random_solution(&problem, "Auto", "random", 40);
    }
}

#[test]
fn bias_and_activations_are_right_in_every_family() {
    let mut checker = Checker::native(&[], 10);
    let cases = [
        ([Single; 3], 0, "Packed", true, Activation::Gelu),
        ([Double; 3], 3, "Packed", true, Activation::Relu),
        ([Double; 3], 1, "Dot", true, Activation::Gelu),
        ([Single; 3], 2, "Stream", true, Activation::None),
        ([Single; 3], 1, "Adaptive", false, Activation::Relu),
        ([Half, Half, Single], 1, "Packed", true, Activation::Gelu),
        ([BFloat16, Single, Single], 0, "Packed", true, Activation::Relu),
    ];
    for (types, layout, family, bias, activation) in cases {
        let problem = ProblemType { epilogue: Epilogue { bias, activation }, ..gemm(types, layout) };
        checker.check_random_solution(&problem, family, "random", 90);
    }
}

#[test]
fn no_family_serves_an_epilogue_on_integers() {
    let epilogue = Epilogue { bias: true, activation: Activation::None };
    let problem = ProblemType { epilogue, ..gemm([Int8, Int32, Int32], 0) };
    assert_eq!(families(&problem, &target(Cpu::Avx2)).count(), 0);
}

#[test]
fn concurrent_callers_and_forked_children_get_right_results() {
    Checker::native(&[], 3).check_general(&gemm([Single; 3], 0), "callers", 60);
}

#[test]
fn the_pool_counts_its_cores_and_leaves_nothing_behind_when_unloaded() {
    let checker = Checker::native(&[], 0);
    succeed(
        checker.compile("pool.so").args(["-fPIC", "-shared", "-pthread"]).arg(source("assets/runtime/pool.c")),
        "pool",
    );
    succeed(checker.compile("unload").arg(source("tests/cpu/unload.c")).arg("-ldl"), "unload");
    succeed(Command::new(checker.path("unload")).arg(checker.path("pool.so")), "unload");
}

#[test]
#[ignore = "needs AddressSanitizer"]
fn kernels_and_pool_are_clean_under_address_sanitizer() {
    let mut checker = Checker::native(&["-fsanitize=address", "-O1"], 4);
    for layout in 0..4 {
        let problem = gemm([[Double, Single][layout % 3 % 2]; 3], layout);
        checker.check_random_solution(&problem, "Adaptive", "random", 150);
    }
    checker.check_skinny_families();
    for problem in other_problems().into_iter().step_by(4) {
        checker.check_random_solution(&problem, "Auto", "random", 30);
    }
}

#[test]
#[ignore = "needs 100 GB of address space"]
fn offsets_past_two_to_the_31_are_right() {
    let mut checker = Checker::native(&[], 5);
    for (layout, family) in [(0, "Packed"), (3, "Packed"), (2, "Stream"), (1, "Dot")] {
        checker.check_random_solution(&gemm([Single; 3], layout), family, "huge", 3);
    }
    checker.check_general(&gemm([Half, Half, Single], 1), "huge", 3);
}

#[test]
#[ignore = "needs an Arm cross compiler and qemu"]
fn neon_kernels_are_right() {
    let mut checker = Checker::new(Cpu::Neon, "aarch64-linux-gnu-gcc", &[], 6);
    checker.emulator = &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];
    for (layout, types) in [[Single; 3], [Double; 3], [Half, Half, Single], [Single; 3]].into_iter().enumerate() {
        checker.check_general(&gemm(types, layout), "random", 25);
    }
}

#[test]
#[ignore = "needs clang on x86"]
fn every_x86_instruction_set_compiles_cleanly_and_is_right_where_it_runs() {
    let host = Target::named("cpu").unwrap();
    for compiler in ["gcc", "clang-19"] {
        for (layout, cpu) in [Cpu::Baseline, Cpu::Avx2, Cpu::Avx512].into_iter().enumerate() {
            let runs = matches!(host.chip, Chip::Cpu(host) if host.vector_bytes() >= cpu.vector_bytes());
            let mut checker = Checker::new(cpu, compiler, &[], 7);
            for problem in [gemm([Single; 3], 3 - layout), gemm([Double; 3], layout)] {
                checker.check_general(&problem, "random", if runs { 60 } else { 0 });
            }
        }
    }
}

#[test]
fn explored_solutions_are_valid_and_share_few_programs() {
    for cpu in [Cpu::Baseline, Cpu::Avx2, Cpu::Avx512, Cpu::Neon] {
        for problem in (0..4).map(|layout| gemm([Double; 3], layout)).chain(other_problems()) {
            let target = target(cpu);
            let solutions: Vec<Solution> = explore(&problem, &target).iter().flat_map(Space::solutions).collect();
            let programs = solutions.iter().map(|solution| generate(&problem, solution, &target).unwrap().program);
            assert!(programs.collect::<HashSet<_>>().len() <= 9 && solutions.len() <= 110);
        }
    }
}

#[test]
fn gpu_parameters_keep_their_macro_tile_and_impossible_ones_are_named() {
    let kernel = |solution: Solution| generate(&gemm([Single; 3], 0), &solution, &target(Cpu::Avx2));
    let with = |name: &str, values: &[i64]| default_solution().with(name, values.to_vec());
    assert_eq!(kernel(with("ThreadTile", &[8, 4]).with("DepthU", 8)).unwrap().tile(), [128, 64, 8]);
    assert_eq!(kernel(with("MatrixInstruction", &[32, 32, 1, 2, 1, 4, 1, 2, 2])).unwrap().tile(), [256, 128, 16]);
    let short_form = with("MatrixInstruction", &[32, 32, 2, 1]).with("WorkGroup", vec![64, 4, 1]);
    assert_eq!(kernel(short_form.with("ThreadTile", vec![2, 32])).unwrap().tile(), [128, 64, 16]);
    assert_eq!(kernel(with("WorkGroup", &[64, 32, 1])).unwrap_err().name, "work-group-size");
    assert_eq!(kernel(with("RegisterTile", &[4, 6])).unwrap_err().name, "register-tile");
}

fn target(cpu: Cpu) -> Target {
    Target { chip: Chip::Cpu(cpu), ..Target::named("cpu").unwrap() }
}

/// Layouts 0 to 3 are NN, TN, NT and TT.
fn gemm(types: [DataType; 3], layout: usize) -> ProblemType {
    ProblemType::gemm(types, layout & 1 != 0, layout & 2 != 0, true)
}

fn other_problems() -> Vec<ProblemType> {
    let plain: fn(&mut ProblemType) = |_| {};
    const PAD: ZeroPad = ZeroPad { free: 0, summed: 3, start: Some(2), end: Some(2) };
    let problems = [
        ([ComplexSingle; 3], (|problem| problem.a.conjugate = true) as fn(&mut ProblemType)),
        ([ComplexDouble; 3], |problem| problem.b.conjugate = true),
        ([Half; 3], plain),
        ([Half, Single, Single], |problem| problem.strided_batched = false),
        ([BFloat16, BFloat16, Single], |problem| problem.a.zero_pads.push(PAD)),
        ([Int8, Int32, Int32], plain),
        ([Int8x4, Int32, Int32], plain),
        ([Float8, Float8, Single], |problem| problem.saturate_float8 = false),
        ([Float8BFloat8, BFloat8, Single], |problem| problem.stochastic_rounding = true),
        ([BFloat8Float8, Half, Single], plain),
        ([Single; 3], |problem| (problem.xf32, problem.strided_batched) = (true, false)),
        ([Double; 3], |problem| problem.b.zero_pads.push(ZeroPad { free: 1, ..PAD })),
    ];
    let problem = |(layout, (types, adjust)): (usize, (_, fn(&mut ProblemType)))| {
        let mut problem = gemm(types, layout);
        adjust(&mut problem);
        problem
    };
    problems.into_iter().enumerate().map(problem).collect()
}

/// A compiler, and the `check.c` that it has built.
struct Checker {
    target: Target,
    compiler: Vec<&'static str>,
    emulator: &'static [&'static str],
    instruction_flags: &'static [&'static str],
    folder: tempfile::TempDir,
    random: Rng,
}

impl Checker {
    fn native(flags: &[&'static str], seed: u64) -> Self {
        let Chip::Cpu(cpu) = Target::named("cpu").unwrap().chip else { panic!("the host is a CPU") };
        Self::new(cpu, "cc", flags, seed)
    }

    fn new(cpu: Cpu, program: &'static str, flags: &[&'static str], seed: u64) -> Self {
        let checker = Self {
            target: target(cpu),
            compiler: [&[program, "-std=gnu11", "-O2", "-ffp-contract=fast", "-Wall", "-Wextra", "-Werror"], flags]
                .concat(),
            emulator: &[],
            instruction_flags: cpu.compiler_flags(),
            folder: tempfile::tempdir().unwrap(),
            random: Rng::with_seed(seed),
        };
        let sources = ["tests/cpu/check.c", "assets/runtime/pool.c"].map(source);
        let flags = ["-fcx-limited-range", "-pthread", "-lm", "-ldl"];
        succeed(checker.compile("check").args(sources).args(flags), "the checker");
        checker
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn compile(&self, output: &str) -> Command {
        let mut command = Command::new(self.compiler[0]);
        command.args(&self.compiler[1..]).arg("-o").arg(self.path(output));
        command
    }

    fn check_general(&mut self, problem: &ProblemType, mode: &str, cases: u32) {
        let kernel = generate(problem, &general_solution(problem, &self.target), &self.target).unwrap();
        self.check(problem, &kernel, mode, cases);
    }

    fn check_skinny_families(&mut self) {
        for (layout, family) in [(2, "Stream"), (0, "Stream"), (1, "Dot"), (0, "Dot"), (0, "Packed"), (1, "Packed")] {
            let problem = gemm([[Single, Double][layout.min(1)]; 3], layout);
            let solution = default_solution().with("KernelFamily", family);
            self.check(&problem, &generate(&problem, &solution, &self.target).unwrap(), "skinny", 40);
        }
    }

    /// One program is tried with several launches, since those need no compiling.
    fn check_random_solution(&mut self, problem: &ProblemType, family: &str, mode: &str, cases: u32) {
        let is_exact = self.random.bool();
        let launches = Space::default()
            .with("CacheBlock", [[1, 1, 1], [24, 50, 40], [50, 500, 17], [96, 4096, 512], [65536; 3]].map(Vec::from))
            .with("DepthU", [-1, 2, 5, 16, 1024])
            .with("GlobalSplitU", [1, 1, 1, 3, 64])
            .with("MaxThreads", [0, 0, 0, 1, 3])
            .with("PrefetchGlobalRead", [0, 1]);
        let launches = ["PackA", "PackB", "SharePanels"].iter().fold(launches, |space, name| space.with(name, -1..=1));
        let mut checked = 0;
        while checked == 0 {
            let tile = vec![self.random.i64(1..=6), self.random.i64(1..=12)];
            for _ in 0..3 {
                let solution = launches.solution(&launches.random_point(&mut self.random));
                let mut solution = solution.with("KernelFamily", family).with("RegisterTile", tile.clone());
                if !is_exact {
                    solution.remove("CacheBlock");
                }
                match generate(problem, &solution, &self.target) {
                    Ok(kernel) => self.check(problem, &kernel, mode, cases / 3),
                    Err(rule) if rule.name == "register-tile" => break,
                    Err(rule) => panic!("{rule:?}"),
                }
                checked += 1;
            }
        }
    }

    fn check(&mut self, problem: &ProblemType, kernel: &Kernel, mode: &str, cases: u32) {
        let source = kernel.program.source(problem);
        let what = format!(
            "{} {} {:?} {:?}",
            problem.name(),
            kernel.program.family.name,
            kernel.program.constants,
            kernel.launch
        );
        if std::fs::read_to_string(self.path("kernel.c")).ok().as_ref() != Some(&source) {
            std::fs::write(self.path("kernel.c"), &source).unwrap();
            let mut compile = self.compile("kernel.so");
            succeed(compile.args(self.instruction_flags).args(["-fPIC", "-shared"]).arg(self.path("kernel.c")), &what);
        }
        let constants = source.lines().map_while(|line| line.strip_prefix("#define ")?.split_once(' '));
        let mut run = Command::new("env");
        run.args(self.emulator).args([self.path("check"), self.path("kernel.so")]).arg(mode);
        run.args([self.random.i32(0..), cases as i32].iter().chain(kernel.launch.fields()).map(i32::to_string));
        // A program that serves all layouts does not say which this problem has.
        run.envs(constants).env("TRANSPOSE_A", u8::from(problem.transpose_a()).to_string());
        run.env("TRANSPOSE_B", u8::from(problem.transpose_b()).to_string());
        succeed(run.env("TENSILE_NUM_THREADS", "3"), &what);
    }
}

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn succeed(command: &mut Command, what: &str) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{what}: {}\n{}", output.status, String::from_utf8_lossy(&said));
}
