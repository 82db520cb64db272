//! The GPU kernel families.

mod amd;
mod shape;
mod simt;

pub use simt::general;

use super::Family;
use crate::solution::{Factor, Solution, Space};
use crate::target::{Gpu, Platform};

pub static FAMILIES: &[&Family] = &[&amd::WMMA, &amd::MFMA, &simt::SIMT];

/// A family's files in `assets/kernels/gpu`, after those that all families share.
macro_rules! template {
    (@files $($file:literal),*) => { &[$(include_str!(concat!("../../../assets/kernels/gpu/", $file))),*] };
    ($($file:literal),*) => { $crate::kernel::gpu::template![@files "platform.h", "element.h", "tile.h", "epilogue.h", $($file),*] };
}
use template;

/// A space with one factor, whose choices are whole solutions.
fn tiles(solutions: impl Iterator<Item = Solution>) -> Space {
    Space { factors: vec![Factor::of_solutions(&solutions.collect::<Vec<_>>())] }
}

/// CUDA allows 48 KiB of static shared memory; more is asked for at launch. See `DECLARE_LDS` in platform.h.
fn dynamic_lds_bytes(gpu: &Gpu, lds_bytes: i64) -> i32 {
    if gpu.platform == Platform::Cuda && lds_bytes > 48 * 1024 { lds_bytes as i32 } else { 0 }
}
