//! The search: replayed on recorded timings, and tuning under a budget, on several GPUs and on a cluster.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../amd/standin/mod.rs"]
mod standin;

mod budget;
mod cluster;
mod devices;
mod replay;
mod slurm;
mod store;

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use common::{Outcome, Sandbox, TWO_KERNELS, config, finish};
use serde_json::Value;

const TUNE: [&str; 5] = ["tune", "config.yaml", "-o", "out", "--json"];

fn on_cpu(sandbox: &Sandbox, flags: &[&str]) -> Command {
    sandbox.command(&[&TUNE[..], &["--target", "cpu"], flags].concat())
}

/// `measured` and `reused` of the last event.
fn totals(events: &[Value]) -> [u64; 2] {
    let last = events.last().unwrap();
    assert_eq!((&last["event"], &last["failed"]), (&"finished".into(), &0.into()));
    ["measured", "reused"].map(|count| last[count].as_u64().unwrap())
}

/// The first extent of each size that has a winner, in order.
fn won(sandbox: &Sandbox, path: &str) -> Vec<u64> {
    let winners = sandbox.run(&["results", path, "--json"]).exits(0).json();
    winners.iter().map(|winner| winner["size"][0].as_u64().unwrap()).collect()
}

fn count(sandbox: &Sandbox, store: &str, query: &str) -> u64 {
    let connection = rusqlite::Connection::open(sandbox.path(store).join("tensile.db")).unwrap();
    connection.query_row(&format!("SELECT count(*) FROM {query}"), (), |row| row.get::<_, u32>(0)).unwrap().into()
}

/// A run whose events are read as they come.
struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    events: Vec<Value>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, events: Vec::new() }
    }

    #[track_caller]
    fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) {
        while !self.events.last().is_some_and(&is_wanted) {
            let Some(line) = self.lines.next() else { panic!("it ended first, with {:?}", self.events.last()) };
            self.events.push(serde_json::from_str(&line.unwrap()).unwrap());
        }
    }

    fn interrupt(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", self.child.id())]).status().unwrap().success());
    }

    fn finish(&mut self) -> Option<i32> {
        self.until(|event| event["event"] == "finished");
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn is_winner(event: &Value) -> bool {
    event["validated"] == true
}
