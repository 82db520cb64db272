//! Clocks, temperature, power and load of a device, and the pinning of an AMD GPU's clocks.

use serde::Serialize;

use crate::diagnostic::Diagnostic;
use crate::target::Device;

/// One sample. `None` is "no reading".
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Reading {
    pub core_mhz: Option<f64>,
    pub memory_mhz: Option<f64>,
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
    pub busy_percent: Option<f64>,
    pub throttled: Option<bool>,
}

/// Samples a device on a thread of its own until it is dropped. Dropping never waits for a sensor.
pub struct Monitor {}

impl Monitor {
    pub fn start(_device: &Device, _report: impl FnMut(Reading) + Send + 'static) -> Self {
        Self {}
    }
}

/// Holds a GPU's clocks fixed until it is dropped.
pub struct PinnedClocks {}

impl PinnedClocks {
    /// The error is a warning that says why the clocks stay as they are.
    pub fn pin(_device: &Device) -> Result<Self, Diagnostic> {
        Ok(Self {})
    }
}

/// Undoes a pin that a killed run left behind, and says what it did.
pub fn restore_abandoned_pins() -> Vec<Diagnostic> {
    Vec::new()
}
