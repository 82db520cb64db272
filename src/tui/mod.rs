//! The terminal UI.

use std::path::PathBuf;
use std::process::ExitCode;

use crossbeam_channel::Receiver;

/// Opens the UI on a config, a folder of configs or a results folder. `interrupts` yields when a signal arrives.
pub fn run(_path: Option<PathBuf>, _interrupts: Receiver<()>) -> anyhow::Result<ExitCode> {
    Ok(ExitCode::SUCCESS)
}
