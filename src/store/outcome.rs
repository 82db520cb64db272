//! What can come of trying a kernel.

use serde::{Deserialize, Serialize};

/// One kernel at one size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Untried,
    /// The kernel does not take this size.
    Unfit,
    Failed,
    Timed {
        microseconds: f32,
        rigour: Rigour,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rigour {
    /// One or two launches.
    Probed,
    /// The median of samples interleaved with its rivals'.
    Raced,
    /// Its result has also been checked at this size.
    Verified,
}

/// Why a kernel lost, with the compiler's output or where and by how much its result differs.
pub type Blame = (Reason, String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub problem: String,
    pub kernel: String,
    /// `None` if the kernel failed before any size.
    pub size: Option<Vec<u64>>,
    pub reason: Reason,
    /// The compiler's output, or where and by how much the result differs.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    CompileError,
    /// It spills registers or cannot be launched.
    Resources,
    Wrong,
    Crashed,
    Hung,
}

impl Cell {
    pub fn microseconds(self) -> Option<f64> {
        match self {
            Self::Timed { microseconds, .. } => Some(microseconds.into()),
            _ => None,
        }
    }

    pub fn rigour(self) -> Option<Rigour> {
        match self {
            Self::Timed { rigour, .. } => Some(rigour),
            _ => None,
        }
    }
}

impl Reason {
    const ALL: [Self; 5] = [Self::CompileError, Self::Resources, Self::Wrong, Self::Crashed, Self::Hung];

    /// As it is stored, and printed in JSON.
    pub fn key(self) -> &'static str {
        ["compile_error", "resources", "wrong", "crashed", "hung"][self as usize]
    }

    pub(super) fn from_key(key: &str) -> Self {
        Self::ALL.into_iter().find(|reason| reason.key() == key).unwrap_or(Self::Crashed)
    }

    /// What the kernel did, to follow its name in a sentence.
    pub fn phrase(self) -> &'static str {
        ["did not compile", "does not fit the device", "gave a wrong result", "crashed", "hung"][self as usize]
    }
}
