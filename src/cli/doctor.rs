//! `tensile doctor`.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::output;
use crate::diagnostic::Diagnostic;
use crate::doctor::{log, machine};
use crate::target::Platform;
use crate::{disk, monitor};

#[derive(clap::Args)]
pub struct Arguments {
    /// A log of upstream Tensile or of a program that uses rocBLAS, or - for standard input
    log: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let log = match &arguments.log {
        Some(path) if path == Path::new("-") => Some(read_all(std::io::stdin())?),
        Some(path) => Some(disk::read_text(path)?),
        None => piped_log()?,
    };
    let ok = match log {
        Some(log) => explain(&log, arguments.json)?,
        None => examine(arguments.json),
    };
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Whether the log was recognised.
fn explain(text: &str, json: bool) -> Result<bool> {
    let findings = log::explain(text)?;
    if json {
        output::print_json(&json!({"recognised": !findings.is_empty(), "findings": findings}));
        return Ok(!findings.is_empty());
    }
    for (position, finding) in findings.iter().enumerate() {
        let log::Finding { rule, line, excerpt, cause, help, command } = finding;
        let gap = if position == 0 { "" } else { "\n" };
        output::print(&format!(
            "{gap}{rule}, at line {line}:\n  | {excerpt}\n  cause: {cause}\n  help: {help}\n  next: {command}"
        ));
    }
    if findings.is_empty() {
        let cause =
            if text.trim().is_empty() { "the log is empty" } else { "the log shows none of the known failures" };
        output::print(&format!("not recognised: {cause}"));
        output::print(
            "  help: keep standard error in it too (2>&1). `tensile doctor` checks this machine, and `tensile check` a config",
        );
    }
    Ok(!findings.is_empty())
}

/// Whether anything can be tuned here.
fn examine(json: bool) -> bool {
    monitor::restore_abandoned_pins().iter().for_each(output::report);
    let machine::Examination { checks, usable } = machine::examine();
    if json {
        checks.iter().for_each(output::print_json);
        return !usable.is_empty();
    }
    for checks in checks.chunk_by(|one, next| one.platform == next.platform) {
        let platform = checks[0].platform;
        let title = match platform {
            Platform::Hip => "AMD GPUs (--target hip)",
            Platform::Cuda => "NVIDIA GPUs (--target cuda)",
            Platform::Cpu => "The CPU (--target cpu)",
        };
        output::print(&format!("{title}: {}", if usable.contains(&platform) { "ready" } else { "not available" }));
        for check in checks {
            output::print(&format!("  {} {:8}  {}", if check.ok { "ok" } else { "no" }, check.subject, check.message));
            if !check.help.is_empty() {
                output::print(&format!("{:15}help: {}", "", check.help));
            }
        }
    }
    !usable.is_empty()
}

/// A log that is piped in without `-`. Scripts and ssh often leave a silent pipe there, so it gets only a moment.
fn piped_log() -> Result<Option<String>> {
    if std::io::stdin().is_terminal() {
        return Ok(None);
    }
    let (sender, receiver) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || sender.send(std::io::stdin().lock().bytes().next()));
    match receiver.recv_timeout(Duration::from_secs(1)) {
        Ok(Some(Ok(first))) => Ok(Some(read_all([first].as_slice().chain(std::io::stdin()))?)),
        Ok(_) => Ok(None),
        Err(_) => {
            output::report(&Diagnostic::notice(
                "no log has come on standard input",
                "`tensile doctor -` waits for one",
            ));
            Ok(None)
        }
    }
}

fn read_all(mut input: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(|error| disk::failure("read", Path::new("standard input"), &error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
