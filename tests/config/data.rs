//! A config is data: none of its text becomes code, a path, an escape or a formula, or chooses a program.

use std::path::{Path, PathBuf};

use super::common::Sandbox;

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn no_text_of_a_config_acts() {
    let sandbox = Sandbox::new();
    let trap = sandbox.script("trap", &format!("touch '{}'", sandbox.path("sprung").display()));
    let set = |keys: &str, value: &str| keys.split(' ').map(|key| format!("  {key}: {value}\n")).collect::<String>();
    let programs = "CxxCompiler CCompiler AssemblerPath ROCmSMIPath ROCmAgentEnumeratorPath PrebuiltClient";
    let paths = "WorkingPath ClientBuildPath BenchmarkProblemsPath BenchmarkDataPath LibraryLogicPath \
                 LibraryClientPath LibraryUpdateFile ClientExecutionLockPath EmbedLibrary";
    let code = r#""=MARK\"*/\n#error MARK\n$(./trap)\e[2J\x9b""#;
    let config = [
        "GlobalParameters:\n  PinClocks: True\n  CSVExportWinner: True\n".into(),
        set(programs, trap.to_str().unwrap()),
        set(paths, "../escaped"),
        set("ClientArgs CMakeCXXFlags CMakeCFlags IndexChars MinimumRequiredVersion", code),
        "LibraryLogic:\n  ScheduleName: '..$(trap) `trap`;\"'\n".into(),
        set("ArchitectureName DeviceNames", code),
        format!(
            "BenchmarkProblems:\n- - DataType: s\n  - BenchmarkFinalParameters: [ProblemSizes: [Exact: [8, 9, 10]]]\n    \
             ForkParameters: [DepthU: [8, 16], MemoryModifierFormat: [{code}, b], CustomKernelName: [{code}]]\n"
        ),
    ];
    sandbox.write("a.yaml", config.concat());
    for flags in [&[][..], &["--json"]] {
        let outcome = sandbox.run(&[&["tune", "a.yaml", "-o", "out", "--target", "cpu"], flags].concat()).exits(0);
        assert!(!(outcome.stdout + &outcome.stderr).contains(['\x1b', '\u{9b}']));
    }
    assert_eq!(sandbox.run(&["results", "out/3_LibraryLogic", "--json"]).exits(0).json().len(), 1);

    let mut outside = files_under(&sandbox.path(""));
    outside.retain(|path| !path.starts_with(sandbox.path("out")));
    outside.sort();
    assert_eq!(outside, [sandbox.path("a.yaml"), trap]);
    for path in files_under(&sandbox.path("out")) {
        let bytes = std::fs::read(&path).unwrap();
        let may_quote = path.extension().is_some_and(|extension| extension == "yaml" || extension == "db");
        assert!(may_quote || !String::from_utf8_lossy(&bytes).contains("=MARK"), "{path:?}");
    }
}
