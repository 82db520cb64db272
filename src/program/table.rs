//! The table in which the preloaded library counts calls. Its layout is that of `assets/preload/counters.c`.

use std::ffi::CStr;

use super::signature::{PLATFORMS, SIGNATURE_WORDS, Signature};
use crate::measure::sampler::median;
use crate::model::diagnostic::{Diagnostic, counted};
use crate::model::target::Platform;

const WORD_BYTES: usize = 8;
const HEADER_WORDS: usize = 5;
const SAMPLES: usize = 32;
const SLOT_WORDS: usize = 1 + SIGNATURE_WORDS + 7 + SAMPLES;
const SLOTS: usize = 32768;
/// Multiplications in a second, for a GPU whose calls were all captured in graphs. It is low, since graphs are replayed.
const UNTIMED_GPU_RATE: f64 = 1e10;
pub const TABLE_BYTES: usize = (HEADER_WORDS + SLOTS * SLOT_WORDS) * WORD_BYTES;

/// The calls of one signature in one run of a program.
#[derive(Clone, Debug)]
pub struct Calls {
    pub signature: Signature,
    /// Signatures with nearly the same extents have the same.
    pub bucket: u64,
    /// Of the GPU that made the first call.
    pub pci_address: String,
    pub count: u64,
    pub served: u64,
    /// On a GPU it follows from the samples.
    pub seconds: f64,
    /// In the order of their calls.
    pub samples: Vec<Sample>,
}

/// The seconds of one call on a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub device: f64,
    /// Until the call returned to the program.
    pub host: f64,
}

/// The calls of all of a program's processes.
pub struct Recording {
    /// Those that took the most time come first.
    pub calls: Vec<Calls>,
    processes: u64,
    has_seen_blas: bool,
    has_seen_gpu_blas: bool,
    dropped_calls: u64,
    unsupported_calls: u64,
}

impl Calls {
    fn from_slot(slot: &[[u8; WORD_BYTES]]) -> Option<Self> {
        let (_hash, slot) = slot.split_first().filter(|(hash, _)| u64::from_ne_bytes(**hash) != 0)?;
        let (signature, slot) = slot.split_first_chunk()?;
        let (bucket, slot) = slot.split_first()?;
        let (pci_address, slot) = slot.split_first_chunk::<2>()?;
        let (counters, samples) = slot.split_first_chunk()?;
        let [count @ (1..), served, nanoseconds, sample_count] = counters.map(u64::from_ne_bytes) else { return None };
        let samples = oldest_first(samples, sample_count as usize);
        let typical = median(&samples.iter().map(|sample| sample.device).collect::<Vec<_>>());
        let pci_address = CStr::from_bytes_until_nul(pci_address.as_flattened()).unwrap_or_default();
        Some(Self {
            signature: Signature::from_words(&signature.map(u64::from_ne_bytes))?,
            bucket: u64::from_ne_bytes(*bucket),
            pci_address: pci_address.to_string_lossy().to_lowercase(),
            count,
            served,
            seconds: typical.map_or(nanoseconds as f64 / 1e9, |seconds| seconds * count as f64),
            samples,
        })
    }

    pub fn seconds_each(&self) -> f64 {
        self.seconds / self.count as f64
    }

    fn multiplications(&self) -> f64 {
        self.signature.shape.multiplications() * self.count as f64
    }
}

impl Sample {
    fn from_word(word: &[u8; WORD_BYTES]) -> Self {
        let seconds = |half: usize| f64::from(f32::from_ne_bytes(word.as_chunks().0[half])) / 1e9;
        Self { device: seconds(0), host: seconds(1) }
    }
}

impl Recording {
    pub fn from_table(bytes: &[u8]) -> Self {
        let words = bytes.as_chunks().0;
        let (header, slots) = words.split_first_chunk().unwrap_or((&[[0; WORD_BYTES]; HEADER_WORDS], &[]));
        let mut calls: Vec<Calls> = slots.chunks(SLOT_WORDS).filter_map(Calls::from_slot).collect();
        PLATFORMS.into_iter().for_each(|platform| estimate_untimed(&mut calls, platform));
        calls.sort_by(|a, b| b.seconds.total_cmp(&a.seconds).then(b.multiplications().total_cmp(&a.multiplications())));
        let [processes, blas, gpu_blas, dropped_calls, unsupported_calls] = header.map(u64::from_ne_bytes);
        Self {
            calls,
            processes,
            has_seen_blas: blas != 0,
            has_seen_gpu_blas: gpu_blas != 0,
            dropped_calls,
            unsupported_calls,
        }
    }

    pub fn count(&self) -> u64 {
        self.calls.iter().map(|calls| calls.count).sum::<u64>() + self.dropped_calls + self.unsupported_calls
    }

    pub fn served(&self) -> u64 {
        self.calls.iter().map(|calls| calls.served).sum()
    }

    pub fn seconds(&self) -> f64 {
        self.calls.iter().map(|calls| calls.seconds).sum()
    }

    pub fn find(&self, signature: &Signature) -> Option<&Calls> {
        self.calls.iter().find(|calls| calls.signature == *signature)
    }

    /// A library is for one kind of device, so this is the calls of the platform that takes the most time.
    pub fn main_calls(&self) -> Vec<Calls> {
        let on = |platform| self.calls.iter().filter(move |calls| calls.signature.shape.platform == platform);
        let seconds = |platform: &Platform| match on(*platform).map(|calls| calls.seconds).sum() {
            0.0 => on(*platform).map(Calls::multiplications).sum::<f64>() / UNTIMED_GPU_RATE,
            seconds => seconds,
        };
        let used = PLATFORMS.into_iter().filter(|&platform| on(platform).next().is_some());
        used.max_by(|a, b| seconds(a).total_cmp(&seconds(b))).into_iter().flat_map(on).cloned().collect()
    }

    /// Says why there are no calls, if there are none.
    pub fn require_calls(&self) -> Result<(), Diagnostic> {
        if !self.calls.is_empty() {
            return Ok(());
        }
        let relink = "link it to a shared BLAS, or to the library that `tensile tune` makes";
        Err(if self.processes == 0 {
            let message = "the program is linked statically or is set-user-ID, so its calls cannot be reached";
            Diagnostic::error(message, relink)
        } else if self.unsupported_calls > 0 {
            let calls = counted(self.unsupported_calls, "GEMM call");
            Diagnostic::error(format!("the program made {calls}, but none that our kernels can serve"), UNSUPPORTED)
        } else if self.has_seen_gpu_blas {
            let help = "it may use only the CPU or its own kernels. If it looks up the GPU's BLAS with dlsym, as JAX does, \
                        its calls cannot be reached: give that library's log to `tensile new`";
            Diagnostic::error("the program made no GEMM call that could be seen, though it loaded a GPU's BLAS", help)
        } else if self.has_seen_blas {
            let help = "on the CPU only sgemm and dgemm are covered, and not other routines such as syrk or gemv";
            Diagnostic::error("the program made no GEMM call", help)
        } else {
            let message = "the program made no GEMM call through a shared BLAS: it uses none, or has its BLAS linked in \
                           statically, as PyTorch's wheels have for the CPU";
            Diagnostic::error(message, relink)
        })
    }

    /// About the calls that `main_calls` leaves out.
    pub fn remarks(&self) -> Vec<Diagnostic> {
        let calls = |count| counted(count, "call");
        let main_count: u64 = self.main_calls().iter().map(|calls| calls.count).sum();
        let elsewhere = self.calls.iter().map(|calls| calls.count).sum::<u64>() - main_count;
        let dropped = (self.dropped_calls > 0).then(|| {
            let message = format!("the program has too many sizes, so the list lacks {}", calls(self.dropped_calls));
            Diagnostic::warning(message, "record a shorter run")
        });
        let unsupported = (self.unsupported_calls > 0).then(|| {
            Diagnostic::notice(format!("our kernels cannot serve {}", calls(self.unsupported_calls)), UNSUPPORTED)
        });
        let elsewhere = (elsewhere > 0).then(|| {
            let message = format!("the list lacks {} on another kind of device", calls(elsewhere));
            Diagnostic::notice(message, "a library is for one kind, so the one with the most time in GEMM is taken")
        });
        [dropped, unsupported, elsewhere].into_iter().flatten().collect()
    }
}

const UNSUPPORTED: &str = "those with integers or 8-bit floats, scales, other epilogues, scalars in device memory, \
                           row-major layouts, a chosen algorithm or a pedantic math mode stay with the vendor";

/// The last of `count` samples, which were written to a ring.
fn oldest_first(ring: &[[u8; WORD_BYTES]], count: usize) -> Vec<Sample> {
    (count.saturating_sub(SAMPLES)..count).map(|number| Sample::from_word(&ring[number % SAMPLES])).collect()
}

/// A GPU's call may have no sample, as when it is only ever captured in a graph. It gets the speed of the others.
fn estimate_untimed(calls: &mut [Calls], platform: Platform) {
    let (timed, untimed): (Vec<_>, Vec<_>) = calls
        .iter_mut()
        .filter(|calls| calls.signature.shape.platform == platform)
        .partition(|calls| calls.seconds > 0.0);
    let seconds: f64 = timed.iter().map(|calls| calls.seconds).sum();
    let multiplications: f64 = timed.iter().map(|calls| calls.multiplications()).sum();
    for calls in untimed {
        calls.seconds = calls.multiplications() * seconds / multiplications.max(1.0);
    }
}

#[test]
fn samples_are_in_the_order_of_their_calls_after_the_ring_has_wrapped() {
    let mut ring = [[0; WORD_BYTES]; SAMPLES];
    for call in 0..48 {
        ring[call % SAMPLES][4..].copy_from_slice(&(1e9 * call as f32).to_ne_bytes());
    }
    let calls: Vec<usize> = oldest_first(&ring, 48).iter().map(|sample| sample.host.round() as usize).collect();
    assert_eq!(calls, Vec::from_iter(16..48));
}
