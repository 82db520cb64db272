//! How fast a device's memory is, for the roofline.

use std::time::Instant;

use crate::backend::{Fault, Runtime};
use crate::target::{Device, Platform};

const TRIES: usize = 4;

/// Bytes in a microsecond at best, on a block well past the cache: read by every thread on the CPU, and copied on a GPU.
pub fn measure(device: &Device, runtime: &mut dyn Runtime) -> Result<f64, Fault> {
    let bytes = (16 * device.cache_bytes).clamp(1 << 20, 1 << 30).min(device.memory_bytes / 8).next_multiple_of(512);
    let block = runtime.allocate(bytes)?;
    runtime.fill(block, 1, bytes)?;
    let mut least = f64::INFINITY;
    for _ in 0..TRIES {
        let start = Instant::now();
        if device.target.platform() == Platform::Cpu {
            read_on_every_thread(block, bytes, device.units.max(1).into());
        } else {
            runtime.copy(block, block + bytes / 2, bytes / 2)?;
            // This waits for the copy.
            runtime.download(block, &mut [0])?;
        }
        least = least.min(start.elapsed().as_secs_f64() * 1e6);
    }
    runtime.free(block);
    Ok(bytes as f64 / least)
}

fn read_on_every_thread(block: u64, bytes: u64, threads: u64) {
    let share = bytes / threads;
    std::thread::scope(|scope| {
        for start in (0..threads).map(|thread| block + thread * share) {
            // SAFETY: the range is inside the block, which has been filled.
            let part = unsafe { std::slice::from_raw_parts(start as *const u8, share as usize) };
            // It holds no zero, so the search reads all of it with vector loads.
            scope.spawn(move || std::hint::black_box(memchr::memchr(0, part)));
        }
    });
}
