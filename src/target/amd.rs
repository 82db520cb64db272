//! AMD architectures.

use super::Target;
use crate::problem::ProblemType;

pub fn named(name: &str) -> Option<Target> {
    known().into_iter().find(|target| target.name == name)
}

pub fn known() -> Vec<Target> {
    Vec::new()
}

pub fn operations_per_cycle(_target: &Target, _problem: &ProblemType) -> Option<f64> {
    None
}
