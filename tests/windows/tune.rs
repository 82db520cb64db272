//! Runs on the CPU that are killed or interrupted, or whose kernels go wrong.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::common::{Outcome, TWO_KERNELS, adding_faults, config, finish};
use super::wine::{MINGW_GCC, Wine};

const TUNE: [&str; 7] = ["tune", "config.yaml", "-o", "out put", "--target", "cpu", "--json"];
const MANY_SIZES: &str = "{Range: [[16, 16, 320], [48], [1], [32, 32, 64]]}";
const CELLS: u64 = 2 * 40;

const LARGE_SIZE: &str = "{Exact: [200, 200, 1, 200]}";

/// Its gcc puts the faults of `tests/tune/faults.c` into the tuner's kernels.
fn machine_with_faulty_compiler() -> Wine {
    let wine = Wine::new();
    let script = format!("if [ -f object.o ]; then\n{}\nfi\nexec {MINGW_GCC} \"$@\"", adding_faults());
    wine.linux_tool("bin/gcc.exe", &script);
    wine
}

struct Running {
    child: Child,
    events: Lines<BufReader<ChildStdout>>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { events: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn await_winners(&mut self, count: usize) {
        let winners = self.events.by_ref().filter(|line| line.as_ref().unwrap().contains("\"validated\":true"));
        assert_eq!(winners.take(count).count(), count);
    }

    fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// The command lines of the live processes that have the sandbox's cache in their environment.
fn processes(wine: &Wine) -> Vec<String> {
    let mark = wine.path("").file_name().unwrap().to_str().unwrap().to_owned() + "\\cache";
    let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).replace('\0', " ");
    let all = std::fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    all.filter(|process| read(process.join("environ")).contains(&mark)).map(|it| read(it.join("cmdline"))).collect()
}

#[track_caller]
fn await_processes(wine: &Wine, is_expected: impl Fn(&[String]) -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_expected(&processes(wine)) {
        assert!(Instant::now() < deadline, "{:?}", processes(wine));
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn total(outcome: &Outcome, name: &str) -> u64 {
    outcome.json().last().unwrap()[name].as_u64().unwrap()
}

#[test]
#[ignore = "needs Wine"]
fn a_killed_run_resumes_and_leaves_no_process() {
    let wine = Wine::new().with_gcc();
    wine.write("config.yaml", config(TWO_KERNELS, MANY_SIZES));
    let mut running = Running::start(&mut wine.command(&TUNE));
    running.await_winners(3);
    wine.run(&TUNE).exits(1).says("another run is writing to out put");
    assert!(processes(&wine).iter().any(|line| line.contains("internal-worker")));
    running.kill();
    await_processes(&wine, <[String]>::is_empty);

    let resumed = wine.run(&TUNE).exits(0);
    assert!(total(&resumed, "reused") >= 2 * 3);
    assert_eq!(total(&resumed, "measured") + total(&resumed, "reused"), CELLS);
    assert_eq!(wine.run(&["results", "out put", "--json"]).exits(0).json().len() as u64, CELLS / 2);
    assert!(!resumed.stdout.contains(r"\\\\?\\"), "{}", resumed.stdout);
}

/// A worker that is idle ends when its input closes. Only the job object ends one that is inside a kernel.
#[test]
#[ignore = "needs Wine"]
fn a_kernel_that_hangs_does_not_outlive_a_killed_run() {
    let wine = machine_with_faulty_compiler();
    wine.write("config.yaml", config("{DepthU: [28]}", LARGE_SIZE));
    let running = Running::start(wine.command(&TUNE).env("TENSILE_KERNEL_TIMEOUT", "600"));
    await_processes(&wine, |_| wine.path("hanging").exists());
    running.kill();
    await_processes(&wine, <[String]>::is_empty);
}

#[test]
#[ignore = "needs Wine"]
fn ctrl_c_keeps_what_was_measured() {
    let wine = Wine::new().with_gcc();
    wine.write("config.yaml", config(TWO_KERNELS, MANY_SIZES));
    let mut running = Running::start(&mut wine.command(&TUNE));
    running.await_winners(1);
    // Wine turns this signal into the console's event.
    // SAFETY: the process is our own child, and has not been waited for.
    unsafe { libc::kill(running.child.id().cast_signed(), libc::SIGINT) };
    let events: Vec<Value> = running.events.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    assert_eq!(running.child.wait().unwrap().code(), Some(130));
    assert_eq!(events.last().unwrap()["failed"], 0);
    assert!(!wine.run(&["results", "out put", "--json"]).exits(0).json().is_empty());
}

#[test]
#[ignore = "needs Wine"]
fn crashing_and_hanging_kernels_lose_with_their_reasons() {
    let wine = machine_with_faulty_compiler();
    wine.write("config.yaml", config("{DepthU: [12, 14, 26, 30]}", LARGE_SIZE));
    let outcome = finish(wine.command(&TUNE).env("TENSILE_KERNEL_TIMEOUT", "4")).exits(0);

    let depth = |event: &Value| event["kernel"].as_str().unwrap().split(['x', '_']).nth(6).unwrap().to_owned();
    let describe = |event: &Value| format!("{} {}", depth(event), event["reason"].as_str().unwrap());
    let mut failures: Vec<String> = outcome.events("failure").iter().map(describe).collect();
    failures.sort();
    assert_eq!(failures, ["12 crashed", "14 hung", "30 crashed"]);
    outcome.says("(illegal instruction)").says("exception 0xc0000005 (access violation)");
    let winners = wine.run(&["results", "out put", "--json"]).exits(0).json();
    assert_eq!(winners.iter().map(depth).collect::<Vec<_>>(), ["26"]);
    await_processes(&wine, <[String]>::is_empty);
}
