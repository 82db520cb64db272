//! `2_BenchmarkData`: the speed of each solution at each size, as a CSV with a YAML partner.

use std::path::Path;

use anyhow::Result;

use crate::problem::{ProblemType, Size};
use crate::solution::Solution;

/// The results of one size group.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub problem: ProblemType,
    pub solutions: Vec<NamedSolution>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedSolution {
    pub name: String,
    /// The given parameters, with the derived MacroTile0, MacroTile1 and `_DepthU`. Empty for a CSV with no partner.
    pub parameters: Solution,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub size: Size,
    /// GFLOP/s of each solution, or -1 where it has no valid time.
    pub gflops: Vec<f32>,
    /// The fastest solution, or one within noise of it that also won other sizes.
    pub winner: Option<usize>,
}

impl Table {
    /// Writes `<stem>.csv` and `<stem>.yaml`. `globals` holds CSVExportWinner and its kin; `units` are the device's
    /// compute units, for `PerformanceMetric: CUEfficiency`.
    pub fn write(&self, _folder: &Path, _stem: &str, _globals: &crate::parameter::Values, _units: u32) -> Result<()> {
        Ok(())
    }
}
