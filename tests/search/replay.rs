//! `tensile replay`.

use crate::common::{Sandbox, corpus};
use serde_json::{Value, json};

fn replay(sandbox: &Sandbox, file: &str, evaluations: u32, seed: u32) -> Value {
    let (evaluations, seed) = (evaluations.to_string(), seed.to_string());
    sandbox.run(&["replay", file, "--evaluations", &evaluations, "--seed", &seed, "--json"]).exits(0).json().remove(0)
}

#[test]
fn a_replay_ends_when_every_row_was_seen() {
    let sandbox = Sandbox::new();
    sandbox.write("tiny.csv", "\u{feff}Timings\r\ntile;mode;Time_ms\r\n8;a;4\r\n16;a;\r\n;;\r\n16;b;2.5\r\n");
    assert_eq!(
        replay(&sandbox, "tiny.csv", 50, 0),
        json!({"evaluations": 3, "best": 2.5, "optimum": 2.5, "fraction": 1.0})
    );
}

#[test]
fn a_replay_repeats_with_its_seed_and_finds_a_needle_among_failures() {
    let mut table = String::from("a,b,c,time_ms\n");
    for (a, b, c) in (0..1728_u32).map(|row| (row % 12, row / 12 % 12, row / 144)).filter(|row| row.0 + row.1 < 18) {
        let time = 30 + a.abs_diff(7).pow(2) + b.abs_diff(2).pow(2) + c.abs_diff(a).pow(2);
        table +=
            &format!("{},{},{},{}\n", 1 << a, 1 << b, 1 << c, if b == 9 { String::new() } else { time.to_string() });
    }
    let sandbox = Sandbox::new();
    sandbox.write("bowl.csv", table);
    assert_eq!(replay(&sandbox, "bowl.csv", 50, 3)["best"], 30.0);
    assert_eq!(replay(&sandbox, "bowl.csv", 23, 4), replay(&sandbox, "bowl.csv", 23, 4));
}

#[test]
fn a_bad_landscape_is_refused_with_its_cause() {
    let cases = [
        ("a,b\n1,2\n", "no column is named time_ms"),
        ("a,time_ms\n1,\n", "no row has a time"),
        ("a,time_ms\n1,2\n2,-3\n", "line 3: time_ms is \"-3\""),
        ("a,time_ms\n1,2\n1,3\n", "same parameters"),
        ("a,time_ms\n1,2,3\n", "3 fields"),
    ];
    let sandbox = Sandbox::new();
    for (text, cause) in cases {
        sandbox.write("bad.csv", text);
        sandbox.run(&["replay", "bad.csv"]).exits(1).says(cause);
    }
}

/// `bench/search_quality.py` gives the figures over 50 seeds. A random search scores about 0.8 here.
#[test]
#[ignore = "needs the corpus"]
fn the_search_comes_close_to_the_optimum_of_a_recorded_gemm() {
    let (sandbox, file) = (Sandbox::new(), corpus("landscapes/sgemm-4096-rtx3090.csv"));
    let fraction = |seed| replay(&sandbox, file.to_str().unwrap(), 100, seed)["fraction"].as_f64().unwrap();
    let mean = (0..3).map(fraction).sum::<f64>() / 3.0;
    assert!(mean > 0.95, "{mean}");
}
