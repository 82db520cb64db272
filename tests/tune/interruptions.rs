//! Runs that are stopped, killed or crowded.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use super::common::Sandbox;
use super::*;

const MANY_SIZES: &str = "{Range: [[16, 16, 320], [48], [1], [32, 32, 64]]}";
const CELLS: u64 = 2 * 40;

struct Running {
    child: Child,
    events: Lines<BufReader<ChildStdout>>,
}

impl Running {
    fn start(sandbox: &Sandbox) -> Self {
        Self::of(&mut sandbox.command(&TUNE))
    }

    fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { events: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn await_winners(&mut self, count: usize) {
        assert_eq!(
            self.events
                .by_ref()
                .filter(|line| line.as_ref().unwrap().contains("\"validated\":true"))
                .take(count)
                .count(),
            count
        );
    }

    fn children(&self) -> Vec<String> {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).into_iter().flatten().flatten();
        let lists: String =
            tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok()).collect();
        lists.split_whitespace().map(String::from).collect()
    }

    fn finish(mut self) -> (Option<i32>, Vec<Value>) {
        let events = self.events.by_ref().filter_map(|line| serde_json::from_str(&line.unwrap()).ok()).collect();
        (self.child.wait().unwrap().code(), events)
    }
}

fn signal(name: &str, process: &str) {
    Command::new("sh").args(["-c", &format!("kill -{name} {process} 2>/dev/null")]).status().unwrap();
}

fn is_alive(process: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn nohup_protects_a_run() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, MANY_SIZES));
    let template = sandbox.command(&TUNE);
    let mut nohup = Command::new("nohup");
    nohup.arg(template.get_program()).args(TUNE).current_dir(sandbox.path(""));
    nohup.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut running = Running::of(&mut nohup);
    running.await_winners(1);
    signal("HUP", &running.child.id().to_string());
    let (code, events) = running.finish();
    assert_eq!((code, &events.last().unwrap()["measured"]), (Some(0), &CELLS.into()));
}

#[test]
fn a_store_that_is_deleted_during_a_run_is_written_again_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, MANY_SIZES));
    let mut running = Running::start(&sandbox);
    running.await_winners(1);
    std::fs::remove_file(sandbox.path("out/tensile.db")).unwrap();
    let (code, events) = running.finish();
    assert_eq!(code, Some(0));
    assert!(events.iter().any(|event| event["message"].as_str().is_some_and(|text| text.contains("was deleted"))));
    assert_eq!(totals(&sandbox.run(&TUNE).exits(0)), [0, CELLS, 0]);
}

#[test]
fn an_interrupt_keeps_what_was_measured() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, MANY_SIZES));
    let mut running = Running::start(&sandbox);
    running.await_winners(3);
    signal("INT", &running.child.id().to_string());
    let (code, events) = running.finish();
    assert_eq!((code, &events.last().unwrap()["stopped"]), (Some(130), &Value::Bool(true)));
    assert!((3..40).contains(&winners(&sandbox, "out/3_LibraryLogic").len()));
    assert!(sandbox.path("out/4_LibraryClient/library/libtensile_gemm.so").is_file());

    let [measured, reused, _] = totals(&sandbox.run(&TUNE).exits(0));
    assert!(reused >= 6 && measured + reused == CELLS, "{measured} and {reused}");
}

#[test]
fn a_second_run_keeps_out_of_a_folder_in_use() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, MANY_SIZES));
    let mut running = Running::start(&sandbox);
    running.await_winners(1);
    signal("STOP", &running.child.id().to_string());
    let (same, other) = (sandbox.run(&TUNE), sandbox.run(&["tune", "config.yaml", "-o", "other", "--target", "cpu"]));
    signal("CONT", &running.child.id().to_string());
    same.exits(1).says("another run is writing to");
    other.exits(0).says("another run is tuning on");
    assert_eq!(running.finish().0, Some(0));
}

#[test]
fn the_next_run_clears_away_the_drafts_of_a_killed_one() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    let left = ["2_BenchmarkData/.draft-tensile-a1", "4_LibraryClient/library/.draft-tensile-b2/kernel.o"];
    let [file, in_folder] = left.map(|path| sandbox.write(&format!("out/{path}"), "half"));
    let users = sandbox.write("out/2_BenchmarkData/.draft-notes", "mine");
    sandbox.run(&TUNE).exits(0);
    assert_eq!([file.exists(), in_folder.parent().unwrap().exists(), users.exists()], [false, false, true]);
}

/// Kills the tuner or its worker at seeded moments, and then finishes the run.
fn survive_kills(seeds: std::ops::Range<u64>) {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, "{Range: [[16, 16, 48], [48], [1], [32]]}"));
    sandbox.run(&TUNE).exits(0);
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        std::fs::remove_dir_all(sandbox.path("out")).unwrap();
        let (mut running, seen) = (Running::start(&sandbox), random.usize(..4));
        running.await_winners(seen);
        std::thread::sleep(Duration::from_micros(random.u64(..80_000)));
        let children = running.children();
        if seed % 2 == 0 {
            running.child.kill().unwrap();
            running.finish();
            if sandbox.path("out/2_BenchmarkData/Cijk_Ailk_Bljk_SB_00.csv").exists() {
                assert_eq!(winners(&sandbox, "out").len(), 3, "seed {seed}");
            }
            let [measured, reused, failed] = totals(&sandbox.run(&TUNE).exits(0));
            assert!(
                reused >= 2 * seen as u64 && measured + reused == 6 && failed == 0,
                "seed {seed}: {measured}, {reused}, {failed}"
            );
        } else {
            let is_worker = |child: &&String| {
                std::fs::read_to_string(format!("/proc/{child}/cmdline")).is_ok_and(|line| line.contains("worker"))
            };
            children.iter().filter(is_worker).for_each(|child| signal("KILL", child));
            let (code, events) = running.finish();
            assert_eq!((code, &events.last().unwrap()["failed"]), (Some(0), &Value::from(0)), "seed {seed}");
        }
        assert_eq!(winners(&sandbox, "out").len(), 3, "seed {seed}");
        assert!(!children.iter().any(|child| is_alive(child)), "seed {seed}");
    }
}

#[test]
fn kills_lose_nothing() {
    survive_kills(0..6);
}

#[test]
#[ignore = "needs a few minutes"]
fn two_hundred_kills_lose_nothing() {
    survive_kills(6..206);
}

#[test]
fn progress_goes_on_while_the_library_waits_for_a_compiler() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config("{DepthU: [8]}", TWO_SIZES));
    let gate = sandbox.path("gate");
    // The link of the library waits for the gate, and then fails.
    let script = format!(
        r#"case " $* " in *" catalogue.c "*) timeout 60 sh -c 'until [ -e "$0" ]; do sleep 0.05; done' '{}'; exit 1;; esac
exec cc "$@""#,
        gate.display()
    );
    let mut running = Running::of(sandbox.command(&TUNE).env("CC", sandbox.script("waiting-cc", &script)));
    let lines = running.events.by_ref().map(Result::unwrap).skip_while(|line| !line.contains("\"Library\""));
    assert_eq!(lines.filter(|line| line.contains("\"progress\"")).take(5).count(), 5);
    sandbox.write("gate", "");
    running.finish();
}
