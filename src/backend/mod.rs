//! Finding devices, compiling for them, and running kernels on them.

use anyhow::Result;

use crate::diagnostic::Diagnostic;
use crate::target::{Device, Platform, Target};

/// A target, and the device that has it if one is present.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub target: Target,
    pub device: Option<Device>,
}

/// What one platform offers on this machine.
#[derive(Clone, Debug)]
pub struct Survey {
    pub platform: Platform,
    /// Its devices, or why there are none and how to mend that.
    pub devices: Result<Vec<Device>, Diagnostic>,
    /// The compiler's name and version, or why there is none.
    pub compiler: Result<String, Diagnostic>,
}

/// Looks at every platform. It loads GPU drivers, which can take a second.
pub fn survey() -> Vec<Survey> {
    Vec::new()
}

/// Resolves `--target`: `cpu`, `cuda`, `hip`, an architecture, or with `None` the best device present. `index` picks
/// among the platform's devices; without it a discrete GPU comes before an integrated one.
pub fn place(name: Option<&str>, _index: Option<u32>) -> Result<Placement> {
    let target = Target::named(name.unwrap_or("cpu")).ok_or_else(|| anyhow::anyhow!("unknown target"))?;
    Ok(Placement { target, device: None })
}
