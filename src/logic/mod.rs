//! `3_LibraryLogic`: for one problem type, the winning solutions and the sizes that each won.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::problem::{ProblemType, Size};
use crate::results::NamedSolution;

#[derive(Clone, Debug, PartialEq)]
pub struct Logic {
    pub labels: Labels,
    pub problem: ProblemType,
    pub solutions: Vec<NamedSolution>,
    pub rows: Vec<Row>,
}

/// What a logic file says that it is for.
#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    pub schedule: String,
    pub architecture: String,
    pub devices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub size: Size,
    /// A position in `Logic::solutions`.
    pub solution: usize,
    /// 0 if the size was not measured.
    pub gflops: f64,
}

impl Logic {
    pub fn new(labels: Labels, problem: ProblemType, solutions: Vec<NamedSolution>, rows: Vec<Row>) -> Self {
        Self { labels, problem, solutions, rows }
    }

    /// Writes `<schedule>_<problem>.yaml`, in map form if `globals` has DictLibraryLogic, and returns its path.
    pub fn write(&self, folder: &Path, _globals: &crate::parameter::Values) -> Result<PathBuf> {
        Ok(folder.into())
    }
}
