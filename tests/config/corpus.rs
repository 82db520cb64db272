//! Upstream's own configs, against the counts that upstream's reader gives.

use std::collections::BTreeMap;

use serde_json::Value;

use super::common::{Sandbox, corpus, finish};

/// The files that are refused, each with its fault and the line of it.
const REFUSED: [(&str, &str, u64); 2] = [
    ("Configs/rocblas_sgemm_asm_lite.yaml", "does not fit the indentation", 568),
    ("Tests/bugs/nosourcetmp.yaml", "this `{` is not closed", 35),
];

const SIZE_LIST: &str = "Configs/alternate-format/sizeList-example.yaml";

fn expected() -> Vec<Vec<String>> {
    let table = std::fs::read_to_string(corpus("configs/expected.tsv")).unwrap();
    table.lines().skip(1).map(|row| row.split('\t').map(str::to_owned).collect()).collect()
}

fn files() -> Vec<String> {
    let mut files: Vec<String> = expected().into_iter().map(|mut row| row.remove(0)).collect();
    files.dedup();
    files
}

fn reports(folder: &std::path::Path, flags: &[&str]) -> BTreeMap<String, Value> {
    let sandbox = Sandbox::new();
    let outcome =
        finish(sandbox.command(&["check", "--json", SIZE_LIST]).args(flags).args(files()).current_dir(folder));
    outcome.exits(1).json().into_iter().map(|report| (report["file"].as_str().unwrap().to_owned(), report)).collect()
}

fn assert_as_expected(reports: &BTreeMap<String, Value>) {
    let size = |size: &Value| if size.is_null() { "-".into() } else { size.to_string().replace(['[', ']'], "") };
    let rows: Vec<_> = expected().into_iter().filter(|row| row[2] != "-").collect();
    for row in &rows {
        let group = &reports[&row[0]]["groups"][row[1].parse::<usize>().unwrap()];
        let name = group["problem"].as_str().unwrap_or("").to_owned();
        let counts = [group["permutations"].to_string(), group["sizes"].to_string()];
        assert_eq!(
            [&[name][..], &counts, &[size(&group["first_size"]), size(&group["last_size"])]].concat(),
            row[2..7],
            "{row:?}"
        );
    }
    assert_eq!(groups(reports).count(), rows.len());
    let refused: Vec<&String> =
        reports.iter().filter(|(_, report)| report["ok"] != true).map(|(file, _)| file).collect();
    assert_eq!(refused, REFUSED.map(|(file, ..)| file));
    for (file, fault, line) in REFUSED {
        let error = &reports[file]["diagnostics"][0];
        assert!(error["message"].as_str().unwrap().contains(fault) && error["line"] == line, "{error}");
    }
}

fn groups(reports: &BTreeMap<String, Value>) -> impl Iterator<Item = &Value> {
    reports.values().flat_map(|report| report["groups"].as_array().unwrap())
}

#[test]
#[ignore = "needs the corpus"]
fn every_config_reads_as_upstream_reads_it_and_has_kernels_on_cpu_and_cuda() {
    for target in ["cpu", "cuda"] {
        let reports = reports(&corpus("configs"), &["--target", target]);
        assert_as_expected(&reports);
        let with_kernels = groups(&reports).filter(|group| group["kernels"] != 0).count();
        assert!(with_kernels * 100 >= groups(&reports).count() * 95, "{target}: {with_kernels}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn fixing_the_corpus_changes_no_count_and_leaves_nothing_to_fix() {
    let sandbox = Sandbox::new();
    for file in files().iter().map(String::as_str).chain([SIZE_LIST]) {
        sandbox.write(file, std::fs::read(corpus("configs").join(file)).unwrap());
    }
    let reports = reports(&sandbox.path(""), &["--fix", "--target", "cpu"]);
    assert_as_expected(&reports);
    assert!(!reports.values().any(|report| report["diagnostics"].to_string().contains("NewClient was removed")));
}
