//! Finding devices, compiling for them, and running kernels on them.

mod args;
mod c_compiler;
mod cache;
mod cpu;
pub mod cpu_object;
mod cuda;
mod gpu;
mod hip;
mod placement;
pub mod rtc;
mod runtime;
mod toolchain;
pub mod vendor;

use anyhow::Result;

pub use args::{Args, TERMS, accepts, cost_terms, gpu_workspace_bytes, parts_of_k};
pub use c_compiler::CCompiler;
pub use cache::Cache;
pub use gpu::reset_time as gpu_reset_time;
pub use hip::runtime_description as hip_runtime_description;
pub use placement::{Placement, Survey, devices, place, place_amd, survey};
pub use runtime::{Address, Code, ExternalGemm, Fault, Gemm, Runtime, Spacing, Timing};
pub use toolchain::{BuildError, Built, Toolchain};

use crate::model::diagnostic::Diagnostic;
use crate::model::solution::Resources;
use crate::model::target::{Device, Platform, Target};

/// What each platform supplies.
struct Backend {
    /// Never an empty list: without a device, the error gives the cause and the fix.
    devices: fn() -> Result<Vec<Device>, Diagnostic>,
    /// What a user should know about a device before tuning on it.
    notices: fn(&Device) -> Vec<Diagnostic>,
    recipe: fn(&Target) -> Result<toolchain::Recipe, Diagnostic>,
    /// Reads a code object. `None` where there is nothing to count.
    resources: fn(&[u8], &Target) -> Option<Resources>,
    open: fn(&Device) -> Result<Box<dyn Runtime>, Fault>,
}

fn of(platform: Platform) -> &'static Backend {
    match platform {
        Platform::Cpu => &cpu::BACKEND,
        Platform::Cuda => &cuda::BACKEND,
        Platform::Hip => &hip::BACKEND,
    }
}

/// Opens a device for the calling thread. A bad kernel can then end the process, so tuning does this only in
/// a worker.
pub fn open(device: &Device) -> Result<Box<dyn Runtime>, Fault> {
    (of(device.target.platform()).open)(device)
}

pub fn notices(device: &Device) -> Vec<Diagnostic> {
    (of(device.target.platform()).notices)(device)
}
