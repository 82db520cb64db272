//! The rows of `assets/parameters`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Global,
    Problem,
    Convolution,
    Solution,
    Logic,
}

#[derive(Debug)]
pub struct Parameter {
    pub section: Section,
    pub name: &'static str,
    pub default: Value,
    pub help: &'static str,
}

const FILES: [&str; 3] = [
    include_str!("../../assets/parameters/upstream.tsv"),
    include_str!("../../assets/parameters/cpu.tsv"),
    include_str!("../../assets/parameters/gpu.tsv"),
];

pub fn all() -> &'static [Parameter] {
    static ALL: LazyLock<Vec<Parameter>> =
        LazyLock::new(|| FILES.iter().flat_map(|file| file.lines().skip(1)).filter_map(row).collect());
    &ALL
}

pub fn find(section: Section, name: &str) -> Option<&'static Parameter> {
    static BY_NAME: LazyLock<HashMap<(Section, &'static str), &'static Parameter>> =
        LazyLock::new(|| all().iter().map(|parameter| ((parameter.section, parameter.name), parameter)).collect());
    let by_name: &HashMap<(Section, &str), &'static Parameter> = &BY_NAME;
    by_name.get(&(section, name)).copied()
}

fn row(line: &'static str) -> Option<Parameter> {
    let [section, name, _, _, default, _, help] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
    let (section, default) = (serde_yaml::from_str(section).ok()?, serde_yaml::from_str(default).ok()?);
    Some(Parameter { section, name, default, help })
}
