//! Kernels and compilers that go wrong, put in the tuner's way by a wrapper around the C compiler.

use super::common::{Sandbox, adding_faults, finish};
use super::*;

/// A compiler that runs `hook` before it links one of the tuner's own kernels, whose entry is then in `kernel.c`.
fn compiler(sandbox: &Sandbox, hook: &str) -> std::path::PathBuf {
    sandbox.script("wrapped-cc", &format!("if [ -f object.o ]; then\n{hook}\nfi\nexec cc \"$@\""))
}

#[test]
fn wrong_crashing_and_hanging_kernels_lose_with_their_reasons() {
    let sandbox = Sandbox::new();
    let faulty = compiler(&sandbox, &adding_faults());
    sandbox
        .write("config.yaml", config("{DepthU: [10, 12, 14, 16, 18, 20, 22, 24, 26]}", "{Exact: [200, 200, 1, 200]}"));
    let run = || finish(sandbox.command(&TUNE).env("CC", &faulty).env("TENSILE_KERNEL_TIMEOUT", "4")).exits(0);

    let outcome = run();
    let depth = |event: &Value| event["kernel"].as_str().unwrap().split(['x', '_']).nth(6).unwrap().to_owned();
    let mut failures: Vec<String> = outcome
        .events("failure")
        .iter()
        .map(|event| format!("{} {}", depth(event), event["reason"].as_str().unwrap()))
        .collect();
    failures.sort();
    assert_eq!(
        failures,
        ["10 wrong", "12 crashed", "14 hung", "16 wrong", "18 wrong", "20 wrong", "22 wrong", "24 crashed"]
    );
    let outcome = outcome.says("outside D were overwritten").says("SIG").says("is NaN, not");
    assert_eq!(totals(&outcome)[2], 8);
    assert_eq!(winners(&sandbox, "out").iter().map(depth).collect::<Vec<_>>(), ["26"]);
    let table = columns(&sandbox.read("out/2_BenchmarkData/Cijk_Ailk_Bljk_SB_00.csv"));
    assert_eq!(table.iter().filter(|column| column.1 == [-1.0]).count(), 8);

    // The reasons are in the store, so nothing has to fail again.
    assert_eq!(totals(&run()), [0, 1, 8]);
}

#[test]
fn a_compiler_that_fails_or_hangs_costs_only_its_kernels() {
    for (hook, cause) in [("echo 'no such register' >&2; exit 1", "no such register"), ("sleep 600", "did not finish")]
    {
        let sandbox = Sandbox::new();
        sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
        let script = format!("if grep -qs '^#define TILE_VECTORS' kernel.c; then\n{hook}\nfi\nexec cc \"$@\"");
        let mut command = sandbox.command(&TUNE);
        command.env("CC", sandbox.script("failing-cc", &script)).env("TENSILE_CACHE_DIR", sandbox.path("cache"));
        let outcome = finish(command.env("TENSILE_COMPILE_TIMEOUT", "2"));
        let outcome = outcome.exits(1).says(cause).says("every kernel of");
        assert!(outcome.events("failure").iter().all(|failure| failure["reason"] == "compile_error"));
        assert!(!sandbox.path("out/3_LibraryLogic").exists());
    }
}

#[test]
fn a_compiler_that_disappears_ends_the_run_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    let vanishing = sandbox.script("vanishing-cc", "rm \"$0\"; echo vanishing 1.0");
    finish(sandbox.command(&TUNE).env("CC", vanishing)).exits(1).says("cannot start the compiler").says("help:");
}

#[test]
fn a_damaged_cache_entry_is_built_again_in_a_private_cache() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    let run = || {
        let outcome =
            finish(sandbox.command(&TUNE).arg("--compile-only").env("TENSILE_CACHE_DIR", sandbox.path("cache")))
                .exits(0);
        std::fs::read(sandbox.path(outcome.events("compiled")[0]["file"].as_str().unwrap())).unwrap()
    };
    let sound = run();
    let entries = sandbox.path("cache/objects").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for entry in entries.filter(|entry| entry.is_file()) {
        std::fs::write(entry, &sound[..sound.len() / 2]).unwrap();
    }
    assert_eq!(run(), sound);
    assert_eq!(sandbox.path("cache/objects").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_kernel_that_crashes_at_one_size_loses_its_earlier_wins_and_leaves_the_library() {
    let sandbox = Sandbox::new();
    let faulty = compiler(&sandbox, &adding_faults());
    let tune = |name: &str, depths: &str, m: u32| {
        sandbox.write(name, config(&format!("{{DepthU: {depths}}}"), &format!("{{Exact: [{m}, 64, 1, 64]}}")));
        finish(sandbox.command(&["tune", name, "-o", "out", "--target", "cpu"]).env("CC", &faulty)).exits(0)
    };
    let logic = || sandbox.run(&["results", "out/3_LibraryLogic", "--json"]).exits(0).stdout;
    tune("first.yaml", "[24]", 64);
    assert!(logic().contains("x24_"));
    tune("second.yaml", "[24, 26]", 200).says("lost their winner");
    assert!(!logic().contains("x24_"));
    let winners = winners(&sandbox, "out");
    assert!(winners.len() == 2 && winners.iter().all(|winner| winner["gflops"].as_f64() > Some(0.0)), "{winners:?}");
    let kernels =
        sandbox.run(&["client", "--library-file", "out", "--best-solution", "False", "--json"]).exits(0).stdout;
    assert!(kernels.contains("x26_") && !kernels.contains("x24_"), "{kernels}");
}

#[test]
fn compiling_alone_ends_with_its_budget() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config("{ThreadTile: [[1, 1], [2, 2], [4, 4]]}", TWO_SIZES));
    let only_one_ends = compiler(&sandbox, &format!("mkdir '{}' || sleep 600", sandbox.path("first").display()));
    let mut command = sandbox.command(&TUNE);
    command.args(["--compile-only", "--budget", "1s"]).env("TENSILE_CACHE_DIR", sandbox.path("cache"));
    finish(command.env("CC", only_one_ends)).exits(0).says("the budget ended after 1 of");
    assert_eq!(sandbox.read("out/1_BenchmarkProblems/resources.csv").lines().count(), 2);
}

#[test]
fn compiling_alone_fails_if_any_kernel_does_not_compile() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config("{RegisterTile: [[1, 2], [1, 3]]}", "{Exact: [8, 8, 1, 8]}"));
    let compiler = sandbox.script("choosy", "grep -qs 'define TILE_COLUMNS 3' kernel.c && exit 1; exec cc \"$@\"");
    let mut command = sandbox.command(&["tune", "config.yaml", "-o", "out", "--target", "cpu", "--compile-only"]);
    finish(command.env("CC", compiler)).exits(1).says("1 of 2 code objects did not compile");
    assert_eq!(sandbox.read("out/1_BenchmarkProblems/resources.csv").lines().count(), 2);
}
