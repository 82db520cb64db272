//! The GPU kernel families.

use super::Family;
use crate::problem::ProblemType;
use crate::solution::{Solution, default_solution};
use crate::target::Target;

pub static FAMILIES: &[&Family] = &[];

pub fn general(_problem: &ProblemType, _target: &Target) -> Solution {
    default_solution()
}
