//! Runs the real binary in a scratch folder. Each test program uses its own part of this.
#![allow(dead_code, clippy::unwrap_used)]

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const TENSILE: &str = env!("CARGO_BIN_EXE_tensile");

/// A scratch folder to run in. The kernel cache is shared among tests, to spare the compiler.
pub struct Sandbox {
    folder: tempfile::TempDir,
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    pub fn named(prefix: &str) -> Self {
        Self { folder: tempfile::TempDir::with_prefix(prefix).unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.write(name, format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    /// Compiles a C file of the repository into a shared library in the sandbox.
    pub fn build_library(&self, source: &str, name: &str, flags: &[&str]) -> PathBuf {
        let path = self.write(name, "");
        let mut compile = Command::new("cc");
        finish(compile.args(["-shared", "-fPIC", "-o"]).arg(&path).arg(repository(source)).args(flags)).exits(0);
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(TENSILE);
        command.args(arguments);
        command
    }

    /// Any program, with the folder and the environment that `command` gives.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        command.env("TENSILE_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels"));
        // A GPU's ready-made kernels take minutes to compile.
        command.env("TENSILE_READY_MADE", "0");
        command.env("XDG_STATE_HOME", self.path("state"));
        // Tests that run in a script's background inherit ignored signals, which tensile would leave ignored.
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                libc::signal(libc::SIGQUIT, libc::SIG_DFL);
                Ok(())
            })
        };
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        finish(&mut self.command(arguments))
    }
}

pub fn finish(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Outcome { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text) || self.stdout.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The JSON lines of `tensile tune` with this `event`.
    pub fn events(&self, name: &str) -> Vec<Value> {
        self.json().into_iter().filter(|line| line["event"] == name).collect()
    }
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Lines for a script around the C compiler, which put `tests/tune/faults.c` into the kernel that it links.
pub fn adding_faults() -> String {
    let [faults, headers] =
        ["tests/tune/faults.c", "assets/runtime"].map(|path| repository(path).display().to_string());
    format!("cat '{faults}' >> kernel.c; set -- -Dtensile_main=true_kernel '-I{headers}' \"$@\"")
}

/// A path in the corpus of upstream's files, for tests marked `#[ignore = "needs the corpus"]`.
pub fn corpus(path: &str) -> PathBuf {
    let root = std::env::var_os("TENSILE_CORPUS").map_or_else(|| repository("../shared/corpus"), PathBuf::from);
    assert!(root.is_dir(), "the corpus is not at {}: set TENSILE_CORPUS", root.display());
    root.join(path)
}

/// A batched sgemm NN config. `fork` and `sizes` are the items of YAML lists.
pub fn config(fork: &str, sizes: &str) -> String {
    format!(
        "BenchmarkProblems:
  - - {{OperationType: GEMM, DataType: s, TransposeB: False, Batched: True}}
    - ForkParameters: [{fork}]
      BenchmarkFinalParameters:
        - ProblemSizes: [{sizes}]
"
    )
}

pub const TWO_KERNELS: &str = "{DepthU: [8, 16]}";
