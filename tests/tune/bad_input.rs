//! Each bad input gives one error with its cause and its fix, exit code 1, and no harm to earlier output.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::common::{Outcome, Sandbox, finish};
use super::*;

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |path: PathBuf| {
        if path.is_dir() { files(&path) } else { BTreeMap::from([(path.clone(), std::fs::read(path).unwrap())]) }
    };
    folder.read_dir().unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

#[track_caller]
fn refused(outcome: Outcome, cause: &str) {
    let outcome = outcome.exits(1).says(cause).says("help");
    assert_eq!(outcome.stderr.lines().filter(|line| line.starts_with("error")).count(), 1, "{}", outcome.stderr);
}

#[test]
fn bad_input_is_refused_and_output_is_left_alone() {
    let sandbox = Sandbox::new();
    let good = config(TWO_KERNELS, TWO_SIZES);
    sandbox.write("config.yaml", &good);
    sandbox.run(&TUNE).exits(0);
    let before = files(&sandbox.path("out"));

    refused(finish(sandbox.command(&TUNE).env("CC", "no-such-cc")), "`no-such-cc` was not found");
    refused(finish(sandbox.command(&TUNE).env("TENSILE_CPU", "mmx")), "TENSILE_CPU asks for `mmx`");
    let on = |target: &str| {
        finish(
            sandbox.command(&["tune", "config.yaml", "-o", "out", "--target", target]).env("CUDA_VISIBLE_DEVICES", ""),
        )
    };
    refused(on("cuda"), "NVIDIA driver");
    refused(on("sm_90"), "--compile-only");
    refused(on("abacus"), "no target `abacus`");
    refused(sandbox.run(&["tune", "absent.yaml", "-o", "out", "--target", "cpu"]), "absent.yaml");
    refused(sandbox.run(&["tune", "config.yaml", "-o", "config.yaml/out", "--target", "cpu"]), "cannot write in");
    for (text, cause) in [
        (good.replace("True}", "True"), "YAML"),
        (good.replace("DepthU", "DepthV"), "DepthU"),
        (config("{RegisterTile: [[12, 12]]}", TWO_SIZES), "register"),
    ] {
        sandbox.write("config.yaml", text);
        refused(sandbox.run(&TUNE), cause);
    }
    assert!(files(&sandbox.path("out")) == before);
}

#[test]
fn one_bad_config_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    let outcome =
        sandbox.run(&["tune", "absent.yaml", "config.yaml", "-o", "out", "--target", "cpu", "--json"]).exits(1);
    assert_eq!(totals(&outcome), [4, 0, 0]);
}

#[test]
fn a_space_too_large_to_list_asks_for_a_budget() {
    let sandbox = Sandbox::new();
    let values = |count: u32| format!("{:?}", (2..count + 2).collect::<Vec<_>>());
    sandbox.write(
        "config.yaml",
        config(&format!("{{DepthU: {}}}, {{GlobalSplitU: {}}}", values(1000), values(4000)), TWO_SIZES),
    );
    refused(sandbox.run(&TUNE), "--budget");
}

#[test]
fn a_newer_or_damaged_store_is_refused_untouched() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    sandbox.run(&TUNE).exits(0);
    let mut newer = std::fs::read(sandbox.path("out/tensile.db")).unwrap();
    // SQLite keeps `user_version` in bytes 60 to 63.
    newer[63] += 1;
    for (store, cause) in [(newer, "newer tensile"), (vec![b'x'; 5000], "damaged")] {
        sandbox.write("out/tensile.db", store);
        let before = files(&sandbox.path("out"));
        refused(sandbox.run(&TUNE), cause);
        assert!(files(&sandbox.path("out")) == before);
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    Sandbox::new().run(&["tune", "config.yaml", "-o", "out", "--budget", "soon"]).exits(2).says("90s");
}
