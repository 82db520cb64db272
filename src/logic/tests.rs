//! Logic files are written and read back.

use std::path::PathBuf;

use super::*;
use crate::disk::{read_text, yaml};
use crate::parameter::{Section, Values};
use crate::problem::DataType;
use crate::results::{self, size_from_key};
use crate::solution::default_solution;

pub fn labels(architecture: &str) -> Labels {
    Labels { schedule: "test".into(), architecture: architecture.into(), devices: vec!["Device 73f0".into()] }
}

/// Each solution is given by its GlobalSplitU, and each row by its M, its speeds and its winner.
pub fn table(splits: &[i64], rows: &[(u64, &[f32], Option<usize>)]) -> Table {
    let problem = ProblemType::gemm([DataType::Single; 3], true, false, true);
    let solution = |&split: &i64| NamedSolution {
        name: format!("{}_MT64x64x8_SN_GSU{split}", problem.name()),
        parameters: default_solution().with("GlobalSplitU", split).with("ThreadTile", vec![4, 4]),
    };
    let row = |&(m, gflops, winner): &(u64, &[f32], Option<usize>)| results::Row {
        size: size_from_key(&problem, &[m, 32, 2, 16, m + 3, m, 20, 16]).unwrap(),
        gflops: gflops.to_vec(),
        winner,
    };
    Table { solutions: splits.iter().map(solution).collect(), rows: rows.iter().map(row).collect(), problem }
}

#[test]
fn a_table_is_read_back_with_its_winners_in_either_unit() {
    let written = table(&[1, 2], &[(8, &[10.0, 9.5], Some(1)), (9, &[-1.0, -1.0], None), (10, &[0.25, -1.0], Some(0))]);
    for metric in ["DeviceEfficiency", "CUEfficiency"] {
        let folder = tempfile::tempdir().unwrap();
        let globals = Values::new(Section::Global).with("PerformanceMetric", metric).with("CSVExportWinner", true);
        written.write(folder.path(), "Cijk_Alik_Bljk_SB_00", &globals, 4).unwrap();
        assert!(folder.path().join("Cijk_Alik_Bljk_SB_00_CSVWinner.csv").is_file());
        let read = results::open(folder.path()).unwrap();
        assert_eq!(read.notices, []);
        assert_eq!(read.tables.iter().map(|named| &named.table).collect::<Vec<_>>(), [&written]);
    }
}

#[test]
fn logic_holds_the_winners_across_tables_and_is_read_back_in_either_form() {
    let first = table(&[1, 2, 3], &[(8, &[5.0, 7.0, 1.0], Some(1)), (9, &[6.0, 2.0, 1.0], Some(0))]);
    let second = table(&[4, 2], &[(8, &[7.0, 1.0], Some(0)), (9, &[1.0, 8.5], Some(1))]);
    let [logic] = &Logic::from_tables(&labels("gfx1103"), &[&first, &second])[..] else { panic!() };
    assert_eq!(logic.solutions, [first.solutions[1].clone()]);
    assert_eq!(logic.rows.iter().map(|row| row.gflops).collect::<Vec<_>>(), [7.0, 8.5]);
    for as_map in [false, true] {
        let read = read::parse(&logic.text(as_map)).unwrap();
        assert_eq!((&read.labels, &read.problem, &read.rows), (&logic.labels, &logic.problem, &logic.rows));
        assert_eq!(read.solutions[0].name, logic.solutions[0].name);
        assert_eq!(read.text(false), logic.text(as_map));
    }
}

#[test]
fn a_schedule_name_cannot_lead_out_of_the_folder() {
    let mut logic = Logic::from_tables(&labels("cpu"), &[&table(&[1], &[(8, &[1.0], Some(0))])]).remove(0);
    logic.labels.schedule = "../up".into();
    assert_eq!(logic.file_name(), "___up_Cijk_Alik_Bljk_SB.yaml");
}

#[test]
#[ignore = "needs the corpus"]
fn every_logic_file_of_the_corpus_is_written_back_with_equal_content() {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus");
    let corpus = std::env::var_os("TENSILE_CORPUS").map_or_else(beside, PathBuf::from);
    let paths = files(&corpus.join("logic")).unwrap();
    assert!(paths.len() >= 20);
    for path in paths {
        let (before, after) = (read_text(&path).unwrap(), Logic::read(&path).unwrap().text(false));
        assert!(yaml::parse(&before).unwrap() == yaml::parse(&after).unwrap(), "{}", path.display());
    }
}
