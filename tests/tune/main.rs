//! `tensile tune` from end to end on the CPU.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod corpus;
mod disks;
mod faulty_kernels;
mod interruptions;
mod legacy;
mod results;

use common::{TWO_KERNELS, config};
use serde_json::Value;

const TWO_SIZES: &str = "{Exact: [33, 17, 2, 9]}, {Exact: [64, 64, 1, 64]}";
const TUNE: [&str; 7] = ["tune", "config.yaml", "-o", "out", "--target", "cpu", "--json"];

/// `measured`, `reused` and `failed` of the last event.
fn totals(outcome: &common::Outcome) -> [u64; 3] {
    let last: Value = outcome.json().pop().unwrap();
    assert_eq!(last["event"], "finished");
    ["measured", "reused", "failed"].map(|count| last[count].as_u64().unwrap())
}

fn winners(sandbox: &common::Sandbox, path: &str) -> Vec<Value> {
    sandbox.run(&["results", path, "--json"]).exits(0).json()
}

/// The solution columns of a results CSV, each with its name and its speed at every size.
fn columns(csv: &str) -> Vec<(String, Vec<f64>)> {
    let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(", ").collect()).collect();
    let is_solution = |column: &usize| rows[0][*column].contains("_MT");
    let column =
        |column: usize| (rows[0][column].into(), rows[1..].iter().map(|row| row[column].parse().unwrap()).collect());
    (0..rows[0].len()).filter(is_solution).map(column).collect()
}
