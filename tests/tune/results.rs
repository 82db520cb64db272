//! What a run writes, and what the next run makes of it.

use super::common::{Sandbox, finish};
use super::*;

#[test]
fn the_quick_preset_runs_by_name_from_an_empty_folder() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&["tune", "sgemm_quick.yaml", "-o", "out", "--target", "cpu", "--json"]).exits(0);
    // A size is announced again if a kernel that is nearly as fast takes it over, to keep the library small.
    let announced = outcome.events("winner").into_iter().filter(|winner| winner["validated"] == true);
    let validated: std::collections::HashMap<_, _> =
        announced.map(|winner| (winner["size"].to_string(), winner)).collect();
    assert_eq!(validated.len(), 6);
    for path in ["out", "out/2_BenchmarkData", "out/3_LibraryLogic"] {
        let listed = winners(&sandbox, path);
        assert_eq!(listed.len(), 6, "{path}");
        for winner in validated.values() {
            assert!(
                listed.iter().any(|other| other["size"] == winner["size"] && other["kernel"] == winner["kernel"]),
                "{path}"
            );
        }
    }
    assert!(sandbox.path("out/4_LibraryClient/library/libtensile_gemm.so").is_file());
}

#[test]
fn a_second_run_measures_only_what_is_new() {
    let sandbox = Sandbox::new();
    let run = |fork: &str, sizes: &str, flags: &[&str]| {
        sandbox.write("config.yaml", config(fork, sizes));
        totals(&sandbox.run(&[&TUNE, flags].concat()).exits(0))
    };
    assert_eq!(run(TWO_KERNELS, TWO_SIZES, &[]), [4, 0, 0]);
    let first = sandbox.read("out/2_BenchmarkData/Cijk_Ailk_Bljk_SB_00.csv");
    assert_eq!(run(TWO_KERNELS, TWO_SIZES, &[]), [0, 4, 0]);
    assert_eq!(sandbox.read("out/2_BenchmarkData/Cijk_Ailk_Bljk_SB_00.csv"), first);
    let three_sizes = format!("{TWO_SIZES}, {{Exact: [5, 6, 7, 8]}}");
    assert_eq!(run(TWO_KERNELS, &three_sizes, &[]), [2, 4, 0]);
    assert_eq!(run("{DepthU: [8, 16, 32]}", &three_sizes, &[]), [3, 6, 0]);
    assert_eq!(run(TWO_KERNELS, TWO_SIZES, &["--fresh"]), [4, 0, 0]);
    assert_eq!(run(TWO_KERNELS, TWO_SIZES, &["--set", "DataInitTypeBeta=0"]), [4, 0, 0]);
}

#[test]
fn permutations_with_one_kernel_are_measured_once() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config("{DepthU: [8, 8, 16]}, {ScheduleIterAlg: [0, 1, 2]}", TWO_SIZES));
    assert_eq!(totals(&sandbox.run(&TUNE).exits(0).says("ScheduleIterAlg")), [4, 0, 0]);
}

#[test]
fn asserts_leave_minus_one_at_the_sizes_that_they_exclude() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "config.yaml",
        config("{Groups: [[{DepthU: 8}, {DepthU: 16, AssertFree0ElementMultiple: 2}]]}", TWO_SIZES),
    );
    sandbox.run(&TUNE).exits(0);
    let timed = |(_, speeds): (String, Vec<f64>)| speeds.iter().map(|&speed| speed != -1.0).collect::<Vec<_>>();
    let table = columns(&sandbox.read("out/2_BenchmarkData/Cijk_Ailk_Bljk_SB_00.csv"));
    assert_eq!(table.into_iter().map(timed).collect::<Vec<_>>(), [[true, true], [false, true]]);
}

#[test]
fn another_config_adds_to_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    sandbox.write("ünï code/more sizes.yaml", config(TWO_KERNELS, "{Exact: [5, 6, 7, 8]}"));
    sandbox.run(&TUNE).exits(0);
    sandbox.run(&["tune", "ünï code/more sizes.yaml", "-o", "out", "--target", "cpu"]).exits(0);
    assert_eq!(winners(&sandbox, "out/2_BenchmarkData/Cijk_Ailk_Bljk_SB_00.csv").len(), 2);
    assert_eq!(winners(&sandbox, "out/3_LibraryLogic").len(), 3);
}

#[test]
fn a_size_that_does_not_fit_is_skipped_and_the_rest_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, &format!("{{Exact: [2000000, 2000000, 1, 8]}}, {TWO_SIZES}")));
    sandbox.run(&TUNE).exits(0).says("skipped for want of memory");
    assert_eq!(winners(&sandbox, "out/3_LibraryLogic").len(), 2);
}

#[test]
fn every_data_pattern_and_layout_leaves_validated_winners() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "config.yaml",
        config("{DepthU: [8]}", "{Exact: [33, 17, 2, 9, 40, 40, 35, 12]}, {Exact: [4, 4, 1, 0]}"),
    );
    let codes = (0..=20)
        .step_by(2)
        .map(|code| format!("DataInitTypeA={code} DataInitTypeB={} DataInitTypeC={code}", (code + 1) % 21));
    let layouts = [
        "CEqualD=True",
        "BufferOffsetA=3 BufferOffsetD=1 FlushCount=700",
        "NumElementsToValidate=-1 DataInitTypeAlpha=0",
    ];
    for settings in codes.chain(layouts.map(String::from)) {
        let flags: Vec<&str> = settings.split(' ').flat_map(|setting| ["--set", setting]).collect();
        let outcome = sandbox.run(&[&TUNE[..], &flags].concat()).exits(0);
        assert_eq!(
            outcome.events("winner").iter().filter(|winner| winner["validated"] == true).count(),
            2,
            "{settings}"
        );
    }
}

#[test]
fn compile_only_leaves_code_objects_and_no_times() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    let outcome = sandbox.run(&[&TUNE[..], &["--compile-only"]].concat()).exits(0);
    assert_eq!(totals(&outcome), [0, 0, 0]);
    let file = outcome.events("compiled")[0]["file"].as_str().unwrap().to_owned();
    assert!(std::fs::read(sandbox.path(&file)).unwrap().starts_with(b"\x7fELF"));
    assert!(!sandbox.path("out/2_BenchmarkData").exists());
}

#[test]
fn paths_may_have_spaces_and_any_letters() {
    let sandbox = Sandbox::new();
    let (file, output) = ("mes réglages/größe 'eins'.yaml", "结果 $out; é");
    sandbox.write(file, config(TWO_KERNELS, TWO_SIZES));
    let mut tune = sandbox.command(&["tune", file, "-o", output, "--target", "cpu", "--json"]);
    let outcome = common::finish(tune.env("TENSILE_CACHE_DIR", sandbox.path("mémoire cache"))).exits(0);
    assert_eq!((totals(&outcome), winners(&sandbox, output).len()), ([4, 0, 0], 2));
    let checked = sandbox.run(&["client", "--library-file", output, "--json"]).exits(0).json();
    assert_eq!(checked.iter().filter(|line| line["validation"] == "PASSED").count(), 2);
}

#[test]
fn a_second_config_leaves_the_first_ones_selector_as_it_was() {
    let sandbox = Sandbox::new();
    let tune = |name: &str, text: String| {
        sandbox.write(name, text);
        sandbox.run(&["tune", name, "-o", "out", "--target", "cpu"]).exits(0);
        let tables = sandbox.read("out/4_LibraryClient/source/catalogue.c");
        tables.split("/* Cijk_").find(|section| section.starts_with("Ailk_Bljk_SB */")).unwrap().to_owned()
    };
    let first = tune("single.yaml", config(TWO_KERNELS, TWO_SIZES));
    // The general kernel has no time, which only a fit records.
    assert!(first.contains(r"\200"), "{first}");
    assert_eq!(tune("double.yaml", config(TWO_KERNELS, TWO_SIZES).replace("DataType: s", "DataType: d")), first);
}

#[test]
fn lone_and_back_to_back_times_are_kept_apart() {
    let sandbox = crate::common::Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, TWO_SIZES));
    let back_to_back = [&TUNE[..], &["--back-to-back"]].concat();
    assert_eq!(totals(&sandbox.run(&back_to_back).exits(0)), [4, 0, 0]);
    assert_eq!(totals(&sandbox.run(&TUNE).exits(0)), [4, 0, 0]);
    assert_eq!(totals(&sandbox.run(&back_to_back).exits(0)), [0, 4, 0]);

    // However fast the other mode's winner was, it loses a size that another config now tunes.
    let connection = rusqlite::Connection::open(sandbox.path("out/tensile.db")).unwrap();
    connection.execute("UPDATE winner SET gflops = 1e9", ()).unwrap();
    drop(connection);
    sandbox.write("other.yaml", config(TWO_KERNELS, "{Exact: [64, 64, 1, 64]}"));
    sandbox.run(&["tune", "other.yaml", "-o", "out", "--target", "cpu"]).exits(0);
    let is_old = |winner: &serde_json::Value| winner["gflops"].as_f64().unwrap() > 1e8;
    assert_eq!(winners(&sandbox, "out/3_LibraryLogic").iter().map(is_old).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn the_library_does_not_compile_a_winner_again() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config("{RegisterTile: [[1, 3]]}", "{Exact: [8, 8, 1, 8]}"));
    let script = format!("grep -s 'define TILE_COLUMNS 3$' kernel.c >> '{}'", sandbox.path("compiled").display());
    let mut command = sandbox.command(&TUNE);
    command.env("CC", sandbox.script("counting-cc", &format!("{script}; exec cc \"$@\" -O0")));
    finish(command.env("TENSILE_CACHE_DIR", sandbox.path("cache"))).exits(0);
    assert!(sandbox.path("out/4_LibraryClient/library/libtensile_gemm.so").exists());
    assert_eq!(sandbox.read("compiled").lines().count(), 1);
}
