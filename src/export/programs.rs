//! The distinct programs of a library, each compiled once.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::backend::cpu_object::{kernel_name, named_source, object_toolchain};
use crate::backend::{BuildError, Built, Toolchain};
use crate::kernel::Program;
use crate::model::diagnostic::Diagnostic;
use crate::model::problem::ProblemType;
use crate::model::target::{Platform, Target};
use crate::sys;

/// Only a batch of sources is in memory at a time. The logic of a whole BLAS has thousands.
const BATCH_PER_CORE: usize = 6;

/// A compiled program.
pub struct Code {
    /// The stem of its files, and on the CPU its symbol.
    pub name: String,
    pub object: PathBuf,
}

pub struct Programs {
    toolchain: Toolchain,
    on_cpu: bool,
    /// By the hash of the source, which some programs of different problem types share.
    numbers: HashMap<blake3::Hash, usize>,
    programs: Vec<(ProblemType, Program)>,
    /// By number: the code's name, and its object or the compiler's output.
    outcomes: Vec<(String, Result<Built, String>)>,
    /// The numbers of the programs that the library holds.
    used: Vec<usize>,
}

impl Programs {
    pub fn new(target: &Target) -> Result<Self> {
        let toolchain = Toolchain::find(target)?;
        let on_cpu = target.platform() == Platform::Cpu;
        let toolchain = if on_cpu { object_toolchain(toolchain) } else { toolchain };
        Ok(Self {
            toolchain,
            on_cpu,
            numbers: HashMap::new(),
            programs: Vec::new(),
            outcomes: Vec::new(),
            used: Vec::new(),
        })
    }

    /// Notes a program for `compile_batch`, and returns its number.
    pub fn add(&mut self, problem: &ProblemType, program: &Program) -> usize {
        *self.numbers.entry(blake3::hash(program.source(problem).as_bytes())).or_insert_with(|| {
            self.programs.push((problem.clone(), program.clone()));
            self.programs.len() - 1
        })
    }

    pub fn is_cached(&self, problem: &ProblemType, program: &Program) -> bool {
        let (_, source) = self.named(program.source(problem));
        self.toolchain.is_cached(&self.toolchain.key(&source))
    }

    /// Compiles the next programs on every core, and returns how many are done and how many there are. `None` if all
    /// were done. `keep` gets the file name and the source of each program that compiles.
    pub fn compile_batch(&mut self, keep: &mut dyn FnMut(&str, &str) -> Result<()>) -> Result<Option<[usize; 2]>> {
        let extension = self.toolchain.recipe.source_file.rsplit('.').next().unwrap_or_default();
        let batch = self.programs[self.outcomes.len()..].iter().take(BATCH_PER_CORE * sys::cores());
        let (names, sources): (Vec<_>, Vec<_>) =
            batch.map(|(problem, program)| self.named(program.source(problem))).unzip();
        for ((name, source), built) in names.into_iter().zip(&sources).zip(self.toolchain.build_all(&sources)) {
            let outcome = match built {
                Ok(built) => keep(&format!("{name}.{extension}"), source).map(|()| Ok(built))?,
                Err(BuildError::Source(log)) => Err(log),
                Err(BuildError::Machine(diagnostic)) => bail!(diagnostic),
            };
            self.outcomes.push((name, outcome));
        }
        Ok((!sources.is_empty()).then_some([self.outcomes.len(), self.programs.len()]))
    }

    /// A program's name, and the source to compile for it.
    fn named(&self, source: String) -> (String, String) {
        (kernel_name(&source), if self.on_cpu { named_source(&source) } else { source })
    }

    pub fn built(&self, number: usize) -> Result<&Built, &str> {
        self.outcomes[number].1.as_ref().map_err(String::as_str)
    }

    /// Why a compiled program should not be used, if it should not.
    pub fn flaw(&self, number: usize) -> Option<String> {
        match self.built(number) {
            Ok(built) => {
                let resources = built.resources.filter(|resources| resources.spill_bytes > 0)?;
                Some(format!("it needs more registers than the GPU has, and spills {} bytes", resources.spill_bytes))
            }
            Err(log) => {
                let cause = log.lines().find(|line| line.contains("error")).or(log.lines().next());
                Some(format!("it does not compile: {}", cause.unwrap_or_default()))
            }
        }
    }

    /// Puts a program in the library, and returns its position among the codes.
    pub fn take(&mut self, number: usize) -> usize {
        self.used.iter().position(|&used| used == number).unwrap_or_else(|| {
            self.used.push(number);
            self.used.len() - 1
        })
    }

    /// The programs that were taken. A GPU's library ends with its converting kernel.
    pub fn into_codes(self, converting_kernel: &str) -> Result<Vec<Code>, Diagnostic> {
        let code = |&number: &usize| {
            let object = self.built(number).map_err(|log| BuildError::Source(log.into()))?.path.clone();
            Ok(Code { name: self.outcomes[number].0.clone(), object })
        };
        let mut codes = self.used.iter().map(code).collect::<Result<Vec<_>, Diagnostic>>()?;
        if !self.on_cpu {
            let object = self.toolchain.build(converting_kernel)?.path;
            codes.push(Code { name: "kernel_converting".into(), object });
        }
        Ok(codes)
    }
}
