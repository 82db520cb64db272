//! Recognises the files that get mistaken for a config, and names the command that takes each.

use std::path::Path;

use super::tree::Node;
use crate::diagnostic::Diagnostic;
use crate::parameter::{self, Section};

/// Whether a file is the second half of the alternate form.
pub fn is_size_list(root: &Node) -> bool {
    let is_size = |key: &Node| key.as_str().and_then(|name| parameter::find_in_any_case(Section::Size, name)).is_some();
    root.items().iter().flat_map(Node::entries).any(|(key, _)| is_size(key))
}

pub fn stray_size_list(path: &Path) -> Diagnostic {
    let help = format!("name it after a config in the alternate form: `tensile CONFIG {} OUT`", path.display());
    Diagnostic::error("this is a list of sizes, not a config", help)
}

/// What a file is, going by its first lines, if that is something other than a config.
pub fn recognise(path: &Path, text: &str) -> Option<Diagnostic> {
    let head = &text[..text.floor_char_boundary(1 << 16)];
    let lines =
        || head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#') && *line != "---");
    let starts = |prefixes: &[&str]| lines().any(|line| prefixes.iter().any(|prefix| line.starts_with(prefix)));
    if starts(&["BenchmarkProblems", "GlobalParameters", "ForkParameters", "BenchmarkCommonParameters"]) {
        return None;
    }
    let Some(first) = lines().next() else {
        return Some(Diagnostic::error("the file is empty", "`tensile new` writes a config from your sizes or logs"));
    };
    let is_row = |line: &str| {
        let cells = line.split([',', ';', '\t', ' ', 'x']).map(|cell| cell.trim_matches('"'));
        cells.filter(|cell| cell.parse::<u64>().is_ok()).count() >= 3 && !line.contains([':', '['])
    };
    let is_stored = first.starts_with('-') && first.contains("MinimumRequiredVersion");
    let (kind, command) = if first.trim_start_matches('"').starts_with("GFlops") {
        ("a table of benchmark results", "tensile results FILE")
    } else if is_stored && starts(&["- ProblemSizes", "- {ProblemSizes"]) {
        ("the solutions file of a results table", "tensile results FOLDER")
    } else if is_stored || starts(&["LibraryType:", "Solutions:"]) {
        ("a logic file", "tensile results FILE")
    } else if starts(&["library-file=", "problem-identifier="]) {
        ("a settings file of the client", "tensile client --config-file FILE")
    } else if starts(&["solutions:", "library:"]) || head.contains('\0') && head.contains("solutions") {
        ("a master library", "tensile client --library-file FILE")
    } else if starts(&["Traceback", "Tensile::", "# Tensile", "terminate called", "rocBLAS error"]) {
        ("the log of a run", "tensile doctor FILE")
    } else if ["rocblas-bench", "rocblas_", "hipblaslt-bench", "cublas"].iter().any(|call| head.contains(call))
        && !starts(&["ProblemType"])
    {
        ("a log of BLAS calls", "tensile new FILE -o CONFIG")
    } else if lines().take(4).any(is_row) && !first.contains(':') {
        ("a table of sizes", "tensile new FILE --type S -o CONFIG")
    } else {
        return None;
    };
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (before, after) = command.split_once("FILE").or(command.split_once("FOLDER"))?;
    let named = if command.contains("FILE") { path } else { folder };
    Some(Diagnostic::error(
        format!("this is {kind}, not a config"),
        format!("run `{before}{}{after}`", named.display()),
    ))
}
