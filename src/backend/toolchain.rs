//! Compiling a kernel's source with the target's own compiler, through the cache.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use super::cache::Cache;
use crate::formats::files;
use crate::model::diagnostic::Diagnostic;
use crate::model::solution::Resources;
use crate::model::target::{Platform, Target};
use crate::sys;

/// These make clang write a bare, reproducible ELF that needs none of ROCm's headers or libraries.
pub const HIP_CLANG_FLAGS: &str =
    "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -fuse-cuid=none";

/// More than the temporary files of any one kernel.
const COMPILER_SPACE_BYTES: usize = 8 << 20;

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub recipe: Recipe,
    pub target: Target,
    cache: Cache,
}

/// How to call a compiler: `command flags… flags_for(source)… source_file -o kernel.<extension>`, in an empty folder.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The compiler's name and version, which are part of the cache's key.
    pub name: String,
    pub command: PathBuf,
    pub flags: Vec<String>,
    /// Flags that depend on the source's constants.
    pub flags_for: fn(&str) -> Vec<String>,
    pub source_file: &'static str,
    pub extension: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Built {
    /// The code object's file in the cache.
    pub path: PathBuf,
    pub resources: Option<Resources>,
    pub cached: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BuildError {
    /// The compiler refused this source, crashed on it or hung; with its output.
    Source(String),
    /// Nothing can be compiled: the compiler or the disk is gone.
    Machine(Diagnostic),
}

impl Toolchain {
    pub fn find(target: &Target) -> Result<Self, Diagnostic> {
        static FOUND: LazyLock<Mutex<HashMap<Target, Toolchain>>> = LazyLock::new(Mutex::default);
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(toolchain) = found.get(target) {
            return Ok(toolchain.clone());
        }
        let toolchain = Self::with_recipe((super::of(target.platform()).recipe)(target)?, target)?;
        found.insert(target.clone(), toolchain.clone());
        Ok(toolchain)
    }

    pub(super) fn with_recipe(recipe: Recipe, target: &Target) -> Result<Self, Diagnostic> {
        Ok(Self { recipe, target: target.clone(), cache: Cache::open()? })
    }

    pub fn name(&self) -> &str {
        &self.recipe.name
    }

    /// A hash of the compiler, its flags and the source.
    pub fn key(&self, source: &str) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for part in [self.name(), source].into_iter().chain(self.recipe.flags.iter().map(String::as_str)) {
            hasher.update(part.as_bytes()).update(&[0]);
        }
        hasher.finalize()
    }

    /// A compiler and its flags that build a GPU's code object outside tensile, where NVRTC and hiprtc cannot be called.
    pub fn standalone_command(&self, source: &str) -> (String, Vec<String>) {
        let Recipe { command, flags, flags_for, .. } = &self.recipe;
        let is_in_process = flags.first().is_some_and(|flag| flag == super::rtc::COMMAND);
        let (compiler, mode) = match self.target.platform() {
            // Warning 177 is about unused functions, which every template has.
            Platform::Cuda => ("nvcc".into(), vec!["-cubin", "--diag-suppress=177"]),
            _ if is_in_process => ("amdclang++".into(), HIP_CLANG_FLAGS.split(' ').collect()),
            _ => (command.display().to_string(), Vec::new()),
        };
        let is_portable = |flag: &str| {
            ["--gpu-architecture", "--offload-arch", "--std", "-std", "-O", "-m"]
                .iter()
                .any(|start| flag.starts_with(start))
        };
        let options = flags.iter().filter(|flag| !is_in_process || is_portable(flag)).cloned();
        (compiler, mode.into_iter().map(String::from).chain(options).chain(flags_for(source)).collect())
    }

    pub fn is_cached(&self, key: &blake3::Hash) -> bool {
        self.cache.folder.join(self.entry(key)).exists()
    }

    pub fn cache_folder(&self) -> &Path {
        &self.cache.folder
    }

    pub fn build(&self, source: &str) -> Result<Built, BuildError> {
        self.build_unless(source, &AtomicBool::new(false))
    }

    /// Builds on every core, and returns the results in order.
    pub fn build_all(&self, sources: &[String]) -> Vec<Result<Built, BuildError>> {
        let results: Vec<OnceLock<_>> = sources.iter().map(|_| OnceLock::new()).collect();
        let pending = Mutex::new(sources.iter().zip(&results));
        let work = || {
            while let Some((source, result)) = pending.lock().ok().and_then(|mut pending| pending.next()) {
                result.get_or_init(|| self.build(source));
            }
        };
        // A few sources share the cores, so that none idles while the last source compiles.
        let workers = if sources.len() <= 2 * sys::cores() { sources.len() } else { sys::cores() };
        std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Gives up, and ends the compiler, soon after `cancelled` is set.
    pub fn build_unless(&self, source: &str, cancelled: &AtomicBool) -> Result<Built, BuildError> {
        self.cached_or(source, || self.compile(source, None, cancelled))
    }

    /// The cache's entry for a source, which `make` supplies if it is missing.
    pub(super) fn cached_or(
        &self,
        source: &str,
        make: impl FnOnce() -> Result<Vec<u8>, BuildError>,
    ) -> Result<Built, BuildError> {
        let entry = self.entry(&self.key(source));
        let stored = self.cache.read(&entry);
        let cached = stored.is_some();
        let code = stored.map_or_else(make, Ok)?;
        if !cached {
            self.cache.write(&entry, &code).map_err(|error| BuildError::Machine(Diagnostic::from_error(&error)))?;
        }
        let resources = (super::of(self.target.platform()).resources)(&code, &self.target);
        Ok(Built { path: self.cache.folder.join(entry), resources, cached })
    }

    fn entry(&self, key: &blake3::Hash) -> String {
        format!("{}.{}", &key.to_hex()[..32], self.recipe.extension)
    }

    /// Runs the compiler, which also links `object` if there is one.
    pub(super) fn compile(
        &self,
        source: &str,
        object: Option<&[u8]>,
        cancelled: &AtomicBool,
    ) -> Result<Vec<u8>, BuildError> {
        let Recipe { command: program, flags, flags_for, source_file, extension, .. } = &self.recipe;
        let unwritable = |error| BuildError::Machine(files::failure("write in", &self.cache.folder, &error));
        let folder = self.cache.build_folder().map_err(unwritable)?;
        let output = format!("kernel.{extension}");
        let log = folder.path().join("log");
        std::fs::write(folder.path().join(source_file), source).map_err(unwritable)?;
        let log_file = File::create(&log).map_err(unwritable)?;
        let mut command = Command::new(program);
        command.args(flags).args(flags_for(source)).args([source_file, "-o", &output]).current_dir(folder.path());
        if let Some(object) = object {
            std::fs::write(folder.path().join("object.o"), object).map_err(unwritable)?;
            command.arg("object.o");
        }
        command.stdin(Stdio::null()).stdout(log_file.try_clone().map_err(unwritable)?).stderr(log_file);
        // The cache's disk is then the only one that can be full.
        sys::with_temporary_folder(&mut command, folder.path());
        let mut group = sys::ProcessGroup::spawn(sys::in_own_group(&mut command)).map_err(|error| {
            let help = "put it back or install another; `tensile doctor` shows what is found";
            BuildError::Machine(Diagnostic::error(
                format!("cannot start the compiler {}: {error}", program.display()),
                help,
            ))
        })?;

        let start = Instant::now();
        let limit = time_limit();
        let status = loop {
            match group.child.wait_timeout(Duration::from_millis(100)) {
                Ok(Some(status)) => break status,
                Ok(None) if start.elapsed() < limit && !cancelled.load(Ordering::Relaxed) => {}
                _ => {
                    group.kill();
                    let cause =
                        format!("the compiler did not finish in {} s (TENSILE_COMPILE_TIMEOUT)", limit.as_secs());
                    return Err(BuildError::Source(cause));
                }
            }
        };
        if let Some(code) = std::fs::read(folder.path().join(output)).ok().filter(|_| status.success()) {
            return Ok(code);
        }
        // A compiler that runs out of space may be unable to say so, and removes its files. So the space is tested.
        std::fs::write(folder.path().join("space"), vec![1; COMPILER_SPACE_BYTES]).map_err(unwritable)?;
        Err(BuildError::Source(format!("{}\nthe compiler ended with {}", excerpt(&log), sys::describe_exit(status))))
    }
}

impl Built {
    /// The code object, without the cache's checksum.
    pub fn code(&self) -> Result<Vec<u8>, Diagnostic> {
        let mut code = std::fs::read(&self.path).map_err(|error| files::failure("read", &self.path, &error))?;
        code.truncate(code.len().saturating_sub(blake3::OUT_LEN));
        Ok(code)
    }
}

impl Recipe {
    /// What a compiler prints for `--version`, or `None` if it does not run.
    pub fn version(command: &Path, arguments: &[&str]) -> Option<String> {
        let limit = time_limit().min(Duration::from_secs(30));
        let output = sys::output_within(Command::new(command).args(arguments).arg("--version"), limit)?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn first_line(version: &str) -> &str {
        version.lines().next().unwrap_or_default().trim()
    }
}

impl From<BuildError> for Diagnostic {
    fn from(error: BuildError) -> Self {
        let help = "check the compiler with `tensile doctor --self-test`";
        match error {
            BuildError::Machine(diagnostic) => diagnostic,
            BuildError::Source(log) => Self::error(format!("a kernel did not compile:\n{log}"), help),
        }
    }
}

fn time_limit() -> Duration {
    let chosen = std::env::var("TENSILE_COMPILE_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(chosen.unwrap_or(180))
}

/// The start of a log, where a compiler's first error is.
fn excerpt(log: &Path) -> String {
    files::read_text(log).unwrap_or_default().lines().take(40).collect::<Vec<_>>().join("\n")
}
