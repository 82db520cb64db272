//! `--budget`, the small library and the gain, on the CPU. `bench/budget.py` measures how well budgets are kept.

use crate::*;

const THREE_SIZES: &str = "{Exact: [33, 17, 2, 9]}, {Exact: [64, 64, 1, 64]}, {Exact: [96, 8, 1, 40]}";

#[test]
fn an_ample_budget_tries_everything_once_and_ends_early() {
    let sandbox = Sandbox::new();
    let tune = |fork: &str, sizes: &str| {
        sandbox.write("config.yaml", config(fork, sizes));
        totals(&finish(&mut on_cpu(&sandbox, &["--budget", "1h"])).exits(0).json())
    };
    assert_eq!(tune(TWO_KERNELS, THREE_SIZES), [6, 0]);
    assert_eq!(tune(TWO_KERNELS, THREE_SIZES), [0, 6]);
    let four_sizes = format!("{THREE_SIZES}, {{Exact: [20, 20, 1, 20]}}");
    assert_eq!(tune(TWO_KERNELS, &four_sizes), [2, 6]);
    assert_eq!(tune("{DepthU: [8, 16, 32]}", &four_sizes), [4, 8]);
    assert_eq!(won(&sandbox, "out"), [33, 64, 96, 20]);
    assert_eq!(totals(&finish(&mut on_cpu(&sandbox, &[])).exits(0).json()), [0, 12]);
}

#[test]
fn a_killed_search_measures_nothing_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, "{Range: [[16, 16, 192], [48], [1], [32]]}"));
    let mut running = Running::start(&mut on_cpu(&sandbox, &["--budget", "1h"]));
    running.until(is_winner);
    drop(running);
    // Any beyond the config's 24 are the selector's samples.
    let recorded = count(&sandbox, "out", "measurement").min(24);
    assert!(recorded >= 1);
    assert_eq!(totals(&finish(&mut on_cpu(&sandbox, &["--budget", "1h"])).exits(0).json()), [24 - recorded, recorded]);
    assert_eq!(won(&sandbox, "out").len(), 12);
}

#[test]
fn winners_outlive_their_cache_under_a_budget_too_short_to_compile_them() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config("{DepthU: [8]}", THREE_SIZES));
    let slow = sandbox.script("slow-cc", "[ -f object.o ] && sleep 3; exec cc \"$@\" -O0");
    let tune = |cache: &str, flags: &[&str]| {
        let mut command = on_cpu(&sandbox, flags);
        totals(&finish(command.env("CC", &slow).env("TENSILE_CACHE_DIR", sandbox.path(cache))).exits(0).json())
    };
    let winners = || sandbox.run(&["results", "out/3_LibraryLogic", "--json"]).exits(0).stdout;
    assert_eq!(tune("first", &[]), [3, 0]);
    let before = winners();
    assert_eq!(tune("second", &["--budget", "1s"]), [0, 3]);
    assert_eq!(winners(), before);
}

#[test]
fn a_stopped_search_leaves_a_library() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, "{Range: [[16, 1, 900], [48], [1], [32]]}"));
    let mut running = Running::start(&mut on_cpu(&sandbox, &["--budget", "1h"]));
    running.until(is_winner);
    running.interrupt();
    assert_eq!(running.finish(), Some(130));
    let client = sandbox.run(&["client", "--library-file", "out", "--problem-size", "70,33,1,50", "--json"]).exits(0);
    assert_eq!(client.json()[0]["validation"], "PASSED");
}

/// Listing the space, or timing any kernel at every size, would take hours.
#[test]
fn sizes_that_time_did_not_allow_are_served_and_marked() {
    let sandbox = Sandbox::new();
    let splits: Vec<u32> = (1..=1000).collect();
    let fork = format!("{TWO_KERNELS}, {{GlobalSplitU: {splits:?}}}");
    sandbox
        .write("config.yaml", config(&fork, "{Range: [[1000, 1, 1999], [2000], [1], [2000]]}, {Exact: [8, 8, 1, 8]}"));
    finish(&mut on_cpu(&sandbox, &["--budget", "4s"])).exits(0).says("were not measured");
    assert_eq!(count(&sandbox, "out", "winner"), 1001);
    let claimed = count(&sandbox, "out", "winner WHERE gflops > 0");
    assert!(claimed < 1000 && claimed <= count(&sandbox, "out", "measurement WHERE rigour = 2"));
    assert_eq!(won(&sandbox, "out").len() as u64, claimed);
    assert!(sandbox.path("out/4_LibraryClient/library/libtensile_gemm.so").is_file());
}

#[test]
fn a_queue_shares_kernels_and_logic_and_outlives_a_bad_config() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, "{Exact: [33, 17, 2, 9]}"));
    sandbox.write("broken.yaml", "BenchmarkProblems: [[");
    sandbox.write("second.yaml", config(TWO_KERNELS, "{Exact: [33, 17, 2, 9]}, {Exact: [64, 64, 1, 64]}"));
    let outcome = finish(&mut on_cpu(&sandbox, &["broken.yaml", "second.yaml", "--budget", "1h"])).exits(1);
    assert_eq!(totals(&outcome.says("broken.yaml").json()), [4, 2]);
    assert_eq!(won(&sandbox, "out/3_LibraryLogic"), [33, 64]);
}

#[test]
fn the_library_keeps_only_the_kernels_that_matter() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config("{DepthU: [8, 16, 32]}", THREE_SIZES));
    finish(&mut on_cpu(&sandbox, &[])).exits(0);
    // Each kernel wins one size: the first by far, the second by 0.6% and the third by 5% of a short time.
    let connection = rusqlite::Connection::open(sandbox.path("out/tensile.db")).unwrap();
    let times = [[100.0, 200.0, 200.0], [100.6, 100.0, 200.0], [10.5, 20.0, 10.0]];
    for (size, kernel) in (0..9).map(|cell| (cell / 3, cell % 3)) {
        let update = "UPDATE measurement SET microseconds = ?, rigour = 2
            WHERE trial = (SELECT id FROM trial LIMIT 1 OFFSET ?) AND kernel = (SELECT id FROM kernel LIMIT 1 OFFSET ?)";
        connection.execute(update, (times[size][kernel], size as u32, kernel as u32)).unwrap();
    }
    drop(connection);
    for (flags, kernels) in [(&[][..], 2), (&["--set", "SolutionImportanceMin=0.01"], 1)] {
        finish(&mut on_cpu(&sandbox, flags)).exits(0);
        assert_eq!(count(&sandbox, "out", "champion"), kernels, "{flags:?}");
    }
}

fn workload(sandbox: &Sandbox, calls: u32) -> Command {
    let sizes = format!("{{Exact: {{sizes: [64, 64, 1, 64], count: {calls}}}}}, {{Exact: [33, 17, 2, 9]}}");
    sandbox.write("config.yaml", config(TWO_KERNELS, &sizes));
    on_cpu(sandbox, &[])
}

#[test]
#[ignore = "needs OpenBLAS"]
fn a_workload_ends_with_its_gain() {
    let sandbox = Sandbox::new();
    let outcome = finish(&mut workload(&sandbox, 1_000_000)).exits(0).says("times as fast as with OpenBLAS");
    let [gain] = &outcome.events("gain")[..] else { panic!("{}", outcome.stdout) };
    // No processor does half a million operations in a tenth of a microsecond.
    assert!(["ours_microseconds", "vendor_microseconds"].iter().all(|side| gain[side].as_f64() > Some(1e5)), "{gain}");
    assert_eq!(gain["share"], 1.0);
    assert!(finish(&mut workload(&sandbox, 1)).exits(0).events("gain").is_empty());
}

#[test]
fn a_missing_vendor_costs_only_the_gain() {
    let sandbox = Sandbox::new();
    finish(workload(&sandbox, 2).env("TENSILE_BLAS", "nowhere.so"))
        .exits(0)
        .says("the gain is not known: TENSILE_BLAS");
    assert_eq!(won(&sandbox, "out"), [64, 33]);
}
