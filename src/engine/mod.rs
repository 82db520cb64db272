//! A tuning run: what to measure next, on a thread of its own.

pub mod assemble;
mod event;
pub mod rocblas;

use std::path::PathBuf;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

pub use event::*;

use crate::backend::Placement;
use crate::config::Document;

/// All that a run is asked to do.
#[derive(Clone, Debug)]
pub struct Job {
    /// Sound configs, in order.
    pub documents: Vec<Document>,
    pub placement: Placement,
    pub output: PathBuf,
    pub explore: bool,
    pub budget: Option<Duration>,
    pub compile_only: bool,
    pub fresh: bool,
}

/// A run in progress. Dropping it stops the run and waits until the outputs are written.
pub struct Run {
    pub events: Receiver<Event>,
    commands: Sender<Command>,
}

/// What a job will take.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Forecast {
    pub kernels: u128,
    pub seconds: f64,
    /// For the largest size that fits.
    pub device_bytes: u64,
    pub disk_bytes: u64,
    pub sizes_too_large: usize,
}

impl Run {
    pub fn start(_job: Job) -> Self {
        Self { events: crossbeam_channel::never(), commands: crossbeam_channel::unbounded().0 }
    }

    pub fn send(&self, command: Command) {
        // A run that has finished has no use for it.
        let _ = self.commands.send(command);
    }
}

/// `censuses` has one entry for each of the config's groups. It runs no kernel, and takes milliseconds.
pub fn forecast(
    _config: &crate::config::Config,
    _censuses: &[crate::kernel::Census],
    _placement: &Placement,
) -> Forecast {
    Forecast::default()
}
