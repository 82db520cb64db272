//! `tensile CONFIG… OUT`.

use super::ALTERNATE;
use super::common::Sandbox;

#[test]
fn upstreams_command_line_tunes_the_alternate_form() {
    let sandbox = Sandbox::new();
    let trap = sandbox.script("trap", "touch sprung");
    sandbox.write("a.yaml", ALTERNATE);
    sandbox.write("sizes.yaml", "- Exact: [8, 9, 10]\n");
    let flags = [
        "--alternate-format",
        "-v",
        "--no-cache",
        "--target",
        "cpu",
        "--json",
        "--cxx-compiler",
        trap.to_str().unwrap(),
    ];
    let rest = ["--global-parameters", "CSVExportWinner=True", "ScheduleName='mine'", "a.yaml", "sizes.yaml", "out"];
    let outcome =
        sandbox.run(&[&flags[..], &rest].concat()).exits(0).says("no effect here: --verbose and --cxx-compiler");
    assert_eq!(outcome.events("finished").len(), 1);
    assert!(sandbox.read("out/3_LibraryLogic/mine_Cij_Aik_Bjk_DB.yaml").contains("[8, 9, 10"));
    assert!(sandbox.path("out/2_BenchmarkData/Cij_Aik_Bjk_DB_00_CSVWinner.csv").exists());
    assert!(!sandbox.path("sprung").exists());
}

#[test]
fn wrong_usage_is_told_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", ALTERNATE);
    sandbox.run(&["a.yaml", "b.yaml"]).exits(2).says("an output folder");
    sandbox.run(&["a.yaml", "--arch", "gfx90a"]).exits(2).says("an output folder");
    sandbox.run(&["chekc", "out"]).exits(2).says("did you mean `tensile check`?");
    sandbox.run(&["gone.yaml", "out"]).exits(1).says("cannot read gone.yaml");
    assert!(!sandbox.path("b.yaml").exists() && !sandbox.path("out").exists());
}
