//! The loop from a winner to the next experiment, in the UI and without it.

use std::process::Command;

use super::common::{Sandbox, config, finish};
use super::session::Session;
use super::{CONFIG, sandbox_with, standin};

/// A kernel with few neighbours to compile, and a GlobalSplitU that is far too large for its size.
const SLOW_KERNEL: &str = "{KernelFamily: [Dot]}, {GlobalSplitU: [64]}";
const TRANSPOSED_A: &str = "TransposeA: True, TransposeB: False";

fn make_and_check(sandbox: &Sandbox, folder: &str, environment: impl Fn(&mut Command) -> &mut Command) -> String {
    finish(Command::new("make").arg("-j2").current_dir(sandbox.path(folder))).exits(0);
    finish(environment(&mut Command::new(sandbox.path(folder).join("example")))).exits(0).says("PASSED").stdout
}

fn winner(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.run(&["results", "out", "--json"]).exits(0).json().remove(0)
}

#[test]
fn a_folder_is_searched_around_and_a_kernel_is_tried_exported_and_run() {
    let sandbox =
        sandbox_with(&config(SLOW_KERNEL, "{Exact: [96, 80, 1, 1024]}").replace("TransposeB: False", TRANSPOSED_A));
    sandbox.run(&["tune", "tiny.yaml", "-o", "out", "--target", "cpu", "--set", "NumWarmups=3"]).exits(0);
    let first = winner(&sandbox);
    std::fs::remove_file(sandbox.path("tiny.yaml")).unwrap();

    let mut ui = Session::start(&sandbox.command(&["out"]));
    ui.sees("1 winner")
        .sees("· cpu")
        .keys("3")
        .sees("NumWarmups")
        .sees("[Dot]")
        .keys("5w")
        .sees("Roofline    estimated");
    ui.keys("n").sees("Running out/neighbours-2.yaml").sees("NumWarmups: 3").keys("q").sees("✓ Finished in");
    let second = winner(&sandbox);
    assert!(second["gflops"].as_f64() > first["gflops"].as_f64(), "{first} {second}");

    ui.keys("\r").sees("Ranking").keys("\r").sees("as it differs").sees("GSU=");
    ui.keys("t").sees("its result is right").keys("/globalsplitu\r\r\x1548\r").sees("× the speed of the original");
    ui.keys("5K\r").sees("Wrote tensile-kernel").keys("q").exits(0);
    assert!(make_and_check(&sandbox, "tensile-kernel", |command| command).contains("96 x 80 x 1 x 1024"));
}

#[test]
fn a_faster_trial_becomes_the_winner() {
    // With two threads, each launch may wait for one that another test has taken off its core.
    let kernel = format!("{SLOW_KERNEL}, {{MaxThreads: [1]}}");
    let sandbox =
        sandbox_with(&config(&kernel, "{Exact: [96, 80, 1, 1024]}").replace("TransposeB: False", TRANSPOSED_A));
    sandbox.run(&["tune", "tiny.yaml", "-o", "out", "--target", "cpu"]).exits(0);
    let mut ui = Session::start(&sandbox.command(&["out"]));
    ui.sees("1 winner").sees("· cpu").keys("t/globalsplitu\r\r\x151\r").sees("press w to race the two");
    ui.keys("w").sees("Running out/trial-2.yaml").keys("q").sees("✓ Finished in").keys("q").exits(0);
    assert!(winner(&sandbox)["kernel"].as_str().unwrap().ends_with("GSU1"));
}

#[test]
fn a_config_with_two_problem_types_is_built_from_nothing() {
    let sandbox = Sandbox::new();
    let mut ui = Session::start(&sandbox.command(&[]));
    ui.keys("NS NT\r").sees("Sizes for S NT").keys("300x200x100\r").sees("BenchmarkCommonParameters");
    ui.keys("nproblem\rHHS TN\r\x1b[200~64,32,16\r128,64,32\x1b[201~\r").sees("Added a problem type");
    ui.keys("\x1b[200~M\tN\tK\r8\t9\t10\x1b[201~").sees("Added 1 size to group 2");
    ui.keys("q")
        .sees("unsaved edits")
        .keys("s")
        .sees("This makes a new file")
        .keys("\r")
        .sees("Saved")
        .keys("q")
        .exits(0);
    let report = sandbox.run(&["check", "new.yaml", "--json", "--target", "cpu"]).exits(0).json().remove(0);
    let group = |it: &serde_json::Value| format!("{} {} {}", it["problem"], it["sizes"], it["last_size"]);
    let groups: Vec<_> = report["groups"].as_array().unwrap().iter().map(group).collect();
    assert_eq!(groups, [r#""Cijk_Ailk_Bjlk_SB" 1 [300,200,1,100]"#, r#""Cijk_Alik_Bljk_HHS_BH" 3 [8,9,1,10]"#]);
}

#[test]
fn refine_and_export_say_what_they_cannot_do() {
    let sandbox = sandbox_with(CONFIG);
    sandbox.run(&["tune", "tiny.yaml", "-o", "out", "--target", "cpu"]).exits(0);
    let printed = sandbox.run(&["refine", "out", "--problem-size", "33x17x9", "--print-config"]).exits(0).stdout;
    assert!(printed.contains("[33, 17, 1, 9]") && !printed.contains("96, 80") && printed.contains("{GlobalSplitU: 2}"));
    sandbox.run(&["refine", "out", "-p", "1,2,3"]).exits(1).says("no winner for the size 1,2,3").says("96,80,1,64");
    sandbox.run(&["refine", "out", "--problem-type", "D NN"]).exits(1).says("they have S NN");
    sandbox.run(&["refine", "out/3_LibraryLogic", "--target", "cpu"]).exits(1).says("name a folder for them with -o");
    sandbox.run(&["library", "export", "out", "-p", "96,80,1,64", "-o", "out"]).exits(1).says("is not empty");
}

#[test]
fn refine_adds_a_table_of_neighbours_to_the_folder() {
    let sandbox =
        sandbox_with(&config(SLOW_KERNEL, "{Exact: [96, 80, 1, 1024]}").replace("TransposeB: False", TRANSPOSED_A));
    sandbox.run(&["tune", "tiny.yaml", "-o", "out", "--target", "cpu"]).exits(0);
    let finished = sandbox.run(&["refine", "out", "--json"]).exits(0).events("finished").remove(0);
    assert!(finished["measured"].as_u64() >= Some(4) && finished["reused"] == 1, "{finished}");
    assert!(sandbox.path("out/2_BenchmarkData/Cijk_Alik_Bljk_SB_01.csv").is_file());
    assert!(sandbox.read("out/runs/2/run.json").contains("\"finished\": true"));

    sandbox.write("other.yaml", sandbox.read("tiny.yaml").replace("96, 80", "32, 16"));
    sandbox.run(&["tune", "other.yaml", "-o", "out", "--target", "cpu", "--set", "NumWarmups=3"]).exits(0);
    let printed = sandbox.run(&["refine", "out", "--print-config"]).exits(0).says("a config for each set").stdout;
    let has = |config: &str| [config.contains("[32, 16, 1, 1024]"), config.contains("NumWarmups: 3")];
    assert_eq!(printed.split("---\n").map(has).collect::<Vec<_>>(), [[false; 2], [true; 2]]);
}

/// One config with a group for each problem type, all at one size.
fn config_of_types(types: &[&str], size: &str) -> String {
    let entry = |problem: &&str| {
        format!(
            "  - [{{{problem}}}, {{ForkParameters: [{{DepthU: [16]}}], BenchmarkFinalParameters: [{{ProblemSizes: [{{Exact: {size}}}]}}]}}]\n"
        )
    };
    "BenchmarkProblems:\n".to_owned() + &types.iter().map(entry).collect::<String>()
}

#[test]
fn the_example_checks_each_kind_of_problem_and_fails_for_a_wrong_kernel() {
    let sandbox = sandbox_with(&config_of_types(
        &[
            "DataType: c, Batched: True, TransposeA: True, ComplexConjugateA: True, StridedBatched: False",
            "DataType: b, ComputeDataType: s, HighPrecisionAccumulate: True, Batched: True, UseBeta: False",
            "OperationType: TensorContraction, DataType: d, NumIndicesC: 2, IndexAssignmentsA: [0, 3, 2], IndexAssignmentsB: [2, 1, 3]",
        ],
        "[19, 7, 3, 21]",
    ));
    sandbox.run(&["tune", "tiny.yaml", "-o", "out", "--target", "cpu"]).exits(0);
    let export = ["library", "export", "out", "--problem-size", "19,7,3,21", "-o"];
    sandbox.run(&[&export[..], &["any"]].concat()).exits(1).says("--problem-type");
    let mut last_source = Default::default();
    for winner in sandbox.run(&["results", "out", "--json"]).json() {
        let problem = winner["problem"].as_str().unwrap();
        sandbox.run(&[&export[..], &[problem, "--problem-type", problem]].concat()).exits(0);
        make_and_check(&sandbox, problem, |command| command);
        last_source = sandbox.path(problem).join(format!("{}_launch.c", winner["kernel"].as_str().unwrap()));
    }
    let broken =
        std::fs::read_to_string(&last_source).unwrap().replace("return tensile_run(", "return 0 && tensile_run(");
    std::fs::write(&last_source, broken).unwrap();
    finish(Command::new("make").arg("check").current_dir(last_source.parent().unwrap())).exits(2).says("FAILED: D[");
}

#[test]
#[ignore = "needs clang-19"]
fn all_gpus_share_a_run_whose_winners_are_exported_for_rocblas_and_alone() {
    fn on_standin(command: &mut Command) -> &mut Command {
        standin::use_runtime(command, 6, "gfx1103,gfx1103")
    }
    let sandbox = sandbox_with(&CONFIG.replace("96, 80, 1, 64", "40, 24, 1, 20"));
    let mut ui = Session::start(on_standin(&mut sandbox.command(&["tiny.yaml"])));
    ui.sees("· gfx1103").keys("ra").sees("All GPUs      [x]").keys("r").sees("✓ Finished in").sees("2 winners");
    ui.keys("L").sees("Shard 1 is done").keys("q\r").sees("Ranking").sees("2 winners");
    ui.keys("t").sees("its result is right").sees("per SIMD").keys("5K\r").sees("Wrote tensile-kernel");
    ui.keys("xrocblas\r\r").sees("Wrote tensile-rocblas").keys("q").exits(0);
    assert!(sandbox.path("tensile-rocblas/TensileLibrary_lazy_gfx1103.dat").is_file());

    // The Makefile can compile the kernel from its source.
    let mut files = sandbox.path("tensile-kernel").read_dir().unwrap().map(|file| file.unwrap().path());
    let source = files.find(|path| path.extension().is_some_and(|extension| extension == "hip")).unwrap();
    std::fs::remove_file(source.with_extension("co")).unwrap();
    make_and_check(&sandbox, "tensile-kernel", on_standin);
}
