//! Whether our kernel beat the routine that the program called, at one signature.

use serde::{Deserialize, Serialize};

use super::table::{Calls, Sample};

/// On the CPU, our mean time must be under this fraction of the vendor's.
const CPU_RATIO: f64 = 0.95;
/// On a GPU, our median must be under this fraction of the vendor's, and both other quartiles must be lower too.
const GPU_RATIO: f64 = 0.98;
/// With fewer samples than `ENOUGH_SAMPLES`, the quartiles say little about the noise.
const GPU_RATIO_OF_FEW: f64 = 0.9;
const ENOUGH_SAMPLES: usize = 4;

/// The seconds of one call, inside the program.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub vendor_seconds: f64,
    pub our_seconds: f64,
    /// Until the call returns. On the CPU these are the same as the two above.
    pub vendor_host_seconds: f64,
    pub our_host_seconds: f64,
    pub wins: bool,
}

impl Comparison {
    /// `vendor_seconds` is the mean of the vendor's better run.
    pub fn on_cpu(ours: &Calls, vendor_seconds: f64) -> Self {
        let our_seconds = ours.seconds_each();
        let wins = ours.served > 0 && our_seconds < CPU_RATIO * vendor_seconds;
        Self { vendor_seconds, our_seconds, vendor_host_seconds: vendor_seconds, our_host_seconds: our_seconds, wins }
    }

    /// A program may be waiting for its host, so our call must not take that longer either. `None` without samples.
    pub fn on_gpu(ours: &Calls, vendors: &Calls) -> Option<Self> {
        let [our_low, our_seconds, our_high] = quartiles(&ours.samples, |sample| sample.device)?;
        let [vendor_low, vendor_seconds, vendor_high] = quartiles(&vendors.samples, |sample| sample.device)?;
        let our_host_seconds = later_host_seconds(ours)?;
        let vendor_host_seconds = later_host_seconds(vendors)?;
        let has_enough = ours.samples.len().min(vendors.samples.len()) >= ENOUGH_SAMPLES;
        let ratio = if has_enough { GPU_RATIO } else { GPU_RATIO_OF_FEW };
        let is_faster = our_seconds < ratio * vendor_seconds && our_low < vendor_low && our_high < vendor_high;
        let wins = ours.served > 0 && is_faster && our_host_seconds <= vendor_host_seconds;
        Some(Self { vendor_seconds, our_seconds, vendor_host_seconds, our_host_seconds, wins })
    }
}

/// The median of the later half of the calls, since a product in pieces spares the host only once its addresses repeat.
fn later_host_seconds(calls: &Calls) -> Option<f64> {
    let [_, median, _] = quartiles(&calls.samples[calls.samples.len() / 2..], |sample| sample.host)?;
    Some(median)
}

fn quartiles(samples: &[Sample], value: fn(&Sample) -> f64) -> Option<[f64; 3]> {
    let mut values: Vec<f64> = samples.iter().map(value).collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some([1, 2, 3].map(|quarter| values[last * quarter / 4]))
}
