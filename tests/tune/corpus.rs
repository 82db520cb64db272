//! Every problem type of upstream's configs, run against the reference.

use std::collections::{BTreeMap, BTreeSet};

use super::common::{Sandbox, corpus};
use super::*;

/// Set TENSILE_TEST_TARGET to run it on a GPU.
#[test]
#[ignore = "needs the corpus"]
fn a_kernel_of_every_problem_type_is_right() {
    let expected = std::fs::read_to_string(corpus("configs/expected.tsv")).unwrap();
    let rows: Vec<Vec<&str>> =
        expected.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>()).filter(|row| row[2] != "-").collect();
    let mut entries = BTreeMap::new();
    for row in &rows {
        if !entries.contains_key(row[2]) {
            entries.extend(entry(row[0], row[1].parse().unwrap(), row[5]).map(|entry| (row[2], entry)));
        }
    }
    let wanted: BTreeSet<&str> = rows.iter().map(|row| row[2]).collect();
    assert_eq!(entries.keys().copied().collect::<BTreeSet<_>>(), wanted);

    let sandbox = Sandbox::new();
    let text = format!(
        "GlobalParameters: {{NumElementsToValidate: -1}}\nBenchmarkProblems:\n{}",
        entries.into_values().collect::<String>()
    );
    std::fs::write(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("every_type.yaml"), &text).unwrap();
    sandbox.write("config.yaml", text);
    let target = std::env::var("TENSILE_TEST_TARGET").unwrap_or("cpu".into());
    let outcome = sandbox.run(&["tune", "config.yaml", "-o", "out", "--target", &target, "--json"]).exits(0);
    assert_eq!(outcome.events("failure"), Vec::<Value>::new());
    let validated: Vec<Value> =
        outcome.events("winner").into_iter().filter(|winner| winner["validated"] == true).collect();
    assert_eq!(validated.iter().map(|winner| winner["problem"].as_str().unwrap()).collect::<BTreeSet<_>>(), wanted);
}

/// A small group with the problem type of a corpus group. `None` for a file of another layout.
fn entry(file: &str, group: usize, first_size: &str) -> Option<String> {
    let text = std::fs::read_to_string(corpus("configs").join(file)).unwrap();
    // As JSON, the last of a repeated key wins.
    let document: Value = serde_yaml::from_str(&text).ok()?;
    let entries = document["BenchmarkProblems"].as_array()?.iter().filter_map(Value::as_array);
    let problem = entries.flat_map(|entry| std::iter::repeat_n(&entry[0], (entry.len() - 1).max(1))).nth(group)?;
    let size = match problem["OperationType"].as_str() {
        Some("TensorContraction") => vec![5; first_size.split(',').count()],
        _ if problem["Batched"] == true => vec![77, 69, 2, 53],
        _ => vec![77, 69, 53],
    };
    let group = format!(
        "{{ForkParameters: [{{DepthU: [16]}}, {{GlobalSplitU: [1, 2]}}], BenchmarkFinalParameters: [{{ProblemSizes: [{{Exact: {size:?}}}]}}]}}"
    );
    Some(format!("  - [{}, {group}]\n", serde_json::to_string(problem).unwrap()))
}
