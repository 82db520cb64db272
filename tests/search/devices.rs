//! `--devices`, on the stand-in HIP runtime.

use crate::*;

const FOUR_SIZES: &str = "{Range: [[8, 8, 32], [8], [1], [8]]}";

fn tune(sandbox: &Sandbox, devices: &str, flags: &[&str]) -> Command {
    let mut command = sandbox.command(&[&TUNE[..], &["--target", "hip"], flags].concat());
    standin::use_runtime(&mut command, 6, devices).env("TENSILE_SYSFS_ROOT", sandbox.path("sys"));
    command
}

/// How each shard began or ended.
fn shards(outcome: &Outcome, state: &str) -> Vec<String> {
    let mut events = outcome.events("shard");
    events.retain(|event| event["state"] == state);
    events.iter().map(|event| event["detail"].as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "needs clang-19"]
fn like_gpus_share_the_sizes_and_an_unlike_one_is_left_out() {
    let (sandbox, gpus) = (Sandbox::new(), "gfx1103,gfx1036,gfx1103");
    sandbox.write("config.yaml", config(TWO_KERNELS, FOUR_SIZES));
    let outcome = finish(&mut tune(&sandbox, gpus, &["--devices", "all"])).exits(0).says("is left out");
    assert_eq!(shards(&outcome, "running"), ["device 0", "device 2"]);
    assert_eq!(shards(&outcome, "done"), ["4 measured and 0 reused"; 2]);
    let is_placed = |winner: &Value| winner["size"][0] == 8 + 8 * winner["position"].as_u64().unwrap();
    assert!(outcome.events("winner").iter().all(is_placed));
    assert_eq!([won(&sandbox, "out"), won(&sandbox, "out/3_LibraryLogic")], [[8, 16, 24, 32]; 2]);
    assert!(sandbox.path("out/4_LibraryClient/library/libtensile_gemm.so").is_file());
    assert!(!sandbox.path("out/tensile.shards").exists());

    // The merged store serves any later way of running.
    assert_eq!(totals(&finish(&mut tune(&sandbox, gpus, &[])).exits(0).json()), [0, 8]);
    sandbox.write("config.yaml", config(TWO_KERNELS, &format!("{FOUR_SIZES}, {{Exact: [40, 8, 1, 8]}}")));
    assert_eq!(
        totals(&finish(&mut tune(&sandbox, gpus, &["--devices", "2,0", "--budget", "1h"])).exits(0).json()),
        [2, 8]
    );
    assert_eq!(won(&sandbox, "out"), [8, 16, 24, 32, 40]);
    assert_eq!(totals(&finish(&mut tune(&sandbox, gpus, &["--devices", "0,2", "--fresh"])).exits(0).json()), [10, 0]);
}

#[test]
#[ignore = "needs clang-19"]
fn a_killed_run_goes_on_with_another_number_of_gpus() {
    let (sandbox, gpus) = (Sandbox::new(), "gfx1103,gfx1103,gfx1103");
    sandbox.write("config.yaml", config(TWO_KERNELS, "{Range: [[8, 8, 96], [8], [1], [8]]}"));
    let mut running = Running::start(&mut tune(&sandbox, gpus, &["--devices", "0,1"]));
    running.until(is_winner);
    drop(running);
    let recorded: u64 = ["out/tensile.shards/0", "out/tensile.shards/1"]
        .map(|shard| count(&sandbox, shard, "measurement"))
        .iter()
        .sum();
    let outcome = finish(&mut tune(&sandbox, gpus, &["--devices", "all"])).exits(0);
    assert_eq!(totals(&outcome.json()), [24 - recorded, recorded]);
    assert_eq!(won(&sandbox, "out").len(), 12);
}

#[test]
#[ignore = "needs clang-19"]
fn a_list_of_devices_that_cannot_work_together_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, FOUR_SIZES));
    let run = |list: &str| finish(&mut tune(&sandbox, "gfx1103,gfx1030", &["--devices", list]));
    run("0,1").exits(1).says("their times cannot be mixed");
    run("0,7").exits(1).says("there is no device 7");
    run("both").exits(2).says("give `all`");
}
