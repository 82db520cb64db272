//! Each kind of fault, with the place and the words that it gets.

use super::common::Sandbox;
use super::{CONFIG, check};

/// What is replaced in the sound config, what by, the severity, the line and column, and words of the message or help.
const FAULTS: [(&str, &str, &str, [u64; 2], &str); 34] = [
    ("GlobalParameters", "```yaml\nGlobalParameters", "error", [1, 1], "a Markdown fence"),
    ("NumWarmups: 1", "NumWarmups:\u{a0}1", "error", [2, 14], "a no-break space"),
    ("mine", "“mine”", "error", [18, 17], "curly quotes"),
    (" mine", "", "warning", [18, 16], "its default is used"),
    ("NumWarmups", "NumWarmupz", "error", [2, 3], "did you mean `NumWarmups`?"),
    ("NumWarmups", "Frobnicate", "error", [2, 3], "unknown key `Frobnicate` in GlobalParameters"),
    ("NumWarmups", "DepthU", "error", [2, 3], "DepthU belongs in ForkParameters"),
    ("NumWarmups: 1", "NumWarmups: many", "error", [2, 15], "must be a whole number"),
    ("NumWarmups: 1", "NumWarmups: [1]", "error", [2, 15], "remove one pair of brackets"),
    ("NumWarmups", "DataTypeInitBeta", "warning", [2, 3], "did you mean `DataInitTypeBeta`?"),
    ("NumWarmups: 1", "MinimumRequiredVersion: 3.0.0", "notice", [2, 27], "written for Tensile 3.0.0"),
    ("  NumWarmups", "\tNumWarmups", "error", [2, 1], "a tab is used to indent"),
    ("DataType: s", "DataType: f32", "error", [5, 17], "must be a type"),
    ("DataType: s", "DataType: s\n      DestDataType: d", "error", [5, 17], "(S, S)"),
    ("GEMM", "GEMN", "error", [4, 22], "did you mean `GEMM`?"),
    ("GEMM", "ConvolutionForward", "error", [4, 22], "needs a ConvolutionConfig"),
    ("GEMM", "TensorContraction\n      IndexAssignmentsB: [1, 3]", "error", [5, 26], "in one operand only"),
    ("ForkParameters", "ForkParamters", "error", [8, 7], "did you mean `ForkParameters`?"),
    ("    - ForkP", "    - ForkParameter:\n      ForkP", "warning", [8, 7], "unknown key `ForkParameter`"),
    ("    - ForkP", "    - UseBeta: True\n      ForkP", "warning", [8, 7], "belongs in the problem type"),
    ("    - ForkP", "    - CustomKernels: [mine]\n      ForkP", "warning", [8, 7], "skipped: mine"),
    ("    - ForkP", "    - JoinParameters: [MacroTle]\n      ForkP", "error", [8, 24], "did you mean `MacroTile`?"),
    ("[8, 16]", "[8, 0]", "error", [12, 23], "1..4096"),
    ("[8, 16]", "16", "error", [12, 19], "write [16]"),
    ("[8, 16]", "[8, 16", "error", [12, 19], "this `[` is not closed"),
    ("[8, 16]", "[]", "error", [12, 11], "has no values"),
    ("[8, 16]", "[8]\n        - DepthU: [16]", "warning", [13, 11], "value on line 12 is not used"),
    ("DepthU: [8, 16]", "DirectToLds: [0]", "notice", [12, 11], "DirectToLdsA and DirectToLdsB"),
    ("32, 2, 16", "32, 16", "error", [15, 20], "[M, N, batch, K]"),
    ("32, 2, 16", "-32, 2, 16", "error", [15, 25], "whole numbers"),
    ("0, [1], 0]", "0, 0]", "warning", [16, 20], "the third is the batch count"),
    ("[16, 48]", "[16, 0, 48]", "error", [16, 21], "never ends"),
    ("0, [1], 0]", "0, [1], 64]", "error", [16, 39], "in brackets"),
    ("mine", "../mine", "error", [18, 17], "cannot hold a slash"),
];

#[test]
fn each_fault_has_its_place_and_its_words() {
    for (old, new, severity, place, words) in FAULTS {
        let report = check(CONFIG.replacen(old, new, 1), &[]);
        let first = &report["diagnostics"][0];
        let said = format!("{} {}", first["message"].as_str().unwrap_or(""), first["help"].as_str().unwrap_or(""));
        let is_placed = first["line"] == place[0] && first["column"] == place[1];
        assert!(first["severity"] == severity && is_placed && said.contains(words), "{new}: {report:#}");
        assert_eq!(report["ok"], severity != "error", "{new}");
    }
}

#[test]
fn all_faults_are_shown_at_once_with_excerpts_and_no_escapes() {
    let sandbox = Sandbox::new();
    let text = CONFIG
        .replace("NumWarmups", "\"\\e[31mRed\"")
        .replace("DataType: s", "DataType: q")
        .replace("DepthU", "DepthV");
    sandbox.write("a.yaml", text);
    let outcome = sandbox.run(&["check", "a.yaml"]).exits(1).says("3 errors");
    let outcome = outcome.says("a.yaml:12:11").says("12 |         - DepthV: [8, 16]\n   |           ^^^^^^\n");
    assert!(!outcome.stderr.contains('\u{1b}'));
}

#[test]
fn a_file_of_another_kind_is_named_with_its_command() {
    let files = [
        ("- {MinimumRequiredVersion: 4.33.0}\n- vega20\n- gfx906\n", "tensile results a.yaml"),
        ("GFlops, SizeI, SizeJ\n0, 1, 2\n", "tensile results a.yaml"),
        ("M;N;K\n64;64;64\n", "tensile new a.yaml --type S"),
        ("./rocblas-bench -f gemm -r f32_r -m 8 -n 8 -k 8\n", "tensile new a.yaml -o"),
        ("- Exact: [8, 8, 8]\n", "tensile CONFIG a.yaml OUT"),
        ("library-file=/a\n", "tensile client --config-file a.yaml"),
        ("# nothing\n", "tensile new"),
        ("some words\n", "tensile new"),
    ];
    for (text, command) in files {
        let report = check(text, &[]);
        assert!(
            report["ok"] == false && report["diagnostics"][0]["help"].as_str().unwrap().contains(command),
            "{report}"
        );
    }
}

#[test]
fn a_missing_file_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", CONFIG);
    let reports =
        sandbox.run(&["check", "--json", "gone.yaml", "a.yaml"]).exits(1).says("cannot read gone.yaml").json();
    assert_eq!([&reports[0]["ok"], &reports[1]["ok"]], [false, true]);
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let aliases: String =
        (1..30).map(|level| format!("l{level}: &l{level} [*l{0}, *l{0}, *l{0}]\n", level - 1)).collect();
    let files = [
        (format!("{CONFIG}{}", "#\n".repeat(5 << 20)), "limit of 8 MiB"),
        (format!("{CONFIG}a: {}", "[".repeat(100_000)), "limit of 32 levels"),
        (format!("{CONFIG}l0: &l0 x\n{aliases}"), "limit of 800000 values"),
        (CONFIG.replace("[16, 48], 0", "[1, 1, 999999999999], [1, 1, 999999999999]"), "limit of 250000 sizes"),
        (format!("BenchmarkProblems: [[DataType: s{}]]", ", ~".repeat(10_001)), "limit of 10000 size groups"),
        (CONFIG.replace("[8, 16]", &format!("[{}]", "8,".repeat(100_001))), "limit of 100000 values to try"),
        (CONFIG.replace("DepthU: [8, 16]", &format!("Groups: [{}]", "[DepthU: 8],".repeat(65))), "limit of 64 lists"),
    ];
    for (text, words) in files {
        let report = check(text, &[]);
        assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains(words), "{}", report["diagnostics"]);
    }
    for command in ["check", "results"] {
        Sandbox::new().run(&[command, "/dev/zero"]).exits(1).says("over the limit");
    }
}
