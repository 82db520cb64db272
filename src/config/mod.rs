//! Tensile's config files.

mod model;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use model::{Config, Group, Stage};

use crate::diagnostic::{Diagnostic, Severity};

/// A config's text, what could be read from it, and all that is wrong with it.
#[derive(Clone, Debug)]
pub struct Document {
    /// As the user gave it.
    pub path: PathBuf,
    pub text: String,
    /// Holds the groups that could be read, even if others have errors.
    pub config: Config,
    pub diagnostics: Vec<Diagnostic>,
}

/// What the command line changes in a config.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `Key=Value` pairs, for global, solution or logic parameters.
    pub assignments: Vec<String>,
}

impl Document {
    pub fn open(path: &Path, overrides: &Overrides) -> Result<Self> {
        Ok(Self::parse(path, crate::disk::read_text(path)?, overrides))
    }

    pub fn parse(path: &Path, text: String, _overrides: &Overrides) -> Self {
        Self { path: path.into(), text, config: Config::default(), diagnostics: Vec::new() }
    }

    pub fn is_sound(&self) -> bool {
        self.diagnostics.iter().all(|diagnostic| diagnostic.severity < Severity::Error)
    }
}
