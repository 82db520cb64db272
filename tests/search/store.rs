//! The files of each release, which every later one must open. The folders in `tests/fixtures` are never made anew.

use crate::common::repository;
use crate::*;

fn with_folder_of(release: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let fixture = repository(&format!("tests/fixtures/release-{release}"));
    finish(Command::new("cp").arg("-r").arg(fixture).arg(sandbox.path("out"))).exits(0);
    sandbox
}

#[test]
fn the_first_releases_folder_is_read_and_added_to() {
    let sandbox = with_folder_of("0.1");
    assert_eq!([won(&sandbox, "out"), won(&sandbox, "out/3_LibraryLogic")], [[33, 64]; 2]);
    sandbox.run(&["library", "create", "out/3_LibraryLogic", "-o", "library", "--target", "cpu"]).exits(0);

    sandbox.write("config.yaml", config(TWO_KERNELS, "{Exact: [20, 20, 1, 20]}"));
    finish(&mut on_cpu(&sandbox, &["--budget", "1h"])).exits(0);
    // The selector's samples are at other sizes.
    let at_tuned_sizes =
        "measurement JOIN trial ON trial = trial.id WHERE size IN (SELECT json_extract(size, '$.extents') FROM winner)";
    assert_eq!((won(&sandbox, "out"), count(&sandbox, "out", at_tuned_sizes)), (vec![33, 64, 20], 6));

    // On the device that made them, the stored winners go into the logic again.
    let connection = rusqlite::Connection::open(sandbox.path("out/tensile.db")).unwrap();
    connection.execute("UPDATE sheet SET device = (SELECT device FROM sheet ORDER BY stem DESC)", ()).unwrap();
    drop(connection);
    std::fs::remove_dir_all(sandbox.path("out/3_LibraryLogic")).unwrap();
    finish(&mut on_cpu(&sandbox, &[])).exits(0);
    assert_eq!(won(&sandbox, "out/3_LibraryLogic"), [33, 64, 20]);
}

#[test]
fn an_accelerated_folder_keeps_its_runs_samples_and_routes() {
    let sandbox = with_folder_of("0.2");
    assert_eq!(won(&sandbox, "out"), [64]);
    sandbox.run(&["refine", "out", "--target", "cpu", "--print-config"]).exits(0).says("DataInitTypeBeta: 0");
    assert!(!won(&sandbox, "out/selector_samples/Cijk_Ailk_Bljk_SB_00.csv").is_empty());
    sandbox.run(&["library", "create", "out", "-o", "out/4_LibraryClient", "--target", "cpu"]).exits(0);
    assert!(sandbox.read("out/4_LibraryClient/source/catalogue.c").contains("tensile_tuned_units = 2"));
    // Routes that are older than the library are not read.
    sandbox.write("out/routes.jsonl", sandbox.read("out/routes.jsonl"));
    sandbox.run(&["run", "out", "--", "true"]).exits(0);
}

#[test]
fn another_programs_database_is_refused_untouched() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config(TWO_KERNELS, "{Exact: [20, 20, 1, 20]}"));
    let path = sandbox.write("out/tensile.db", "");
    rusqlite::Connection::open(&path).unwrap().execute("CREATE TABLE specimen (strength)", ()).unwrap();
    let before = std::fs::read(&path).unwrap();
    finish(&mut on_cpu(&sandbox, &[])).exits(1).says("not a store of tensile's");
    assert_eq!(std::fs::read(&path).unwrap(), before);
}
