//! The documents that `tensile reference` makes.

use serde_json::Value;

use super::common::{Sandbox, repository};

fn reference(arguments: &[&str]) -> String {
    Sandbox::new().run(&[&["reference"], arguments].concat()).exits(0).stdout
}

#[test]
fn the_manuals_page_of_parameters_is_current() {
    let page = std::fs::read_to_string(repository("docs/parameters.md")).unwrap();
    assert!(page == reference(&["parameters"]), "run `cargo run -- reference parameters > docs/parameters.md`");
}

#[test]
fn the_schema_has_each_key_with_its_values() {
    let schema: Value = serde_json::from_str(&reference(&["schema"])).unwrap();
    assert_eq!(schema["properties"]["GlobalParameters"]["properties"]["NumElementsToValidate"]["default"], 128);
    let steps = &schema["definitions"]["steps"]["items"];
    assert_eq!(steps["properties"]["EdgeType"]["items"]["enum"][1], "ShiftPtr");
    assert_eq!(steps["additionalProperties"], false);
}

#[test]
fn the_man_page_and_the_completions_cover_the_commands() {
    let page = reference(&["man"]);
    assert!(page.contains(".TH tensile 1") && page.contains("TENSILE CHECK") && page.contains("\\-\\-fix"), "{page}");
    assert!(page.is_ascii());
    for shell in ["bash", "zsh", "fish"] {
        let script = reference(&["completions", shell]);
        assert!(script.contains("retarget") && script.contains("budget") && !script.contains("internal-"), "{shell}");
    }
}

#[test]
fn each_commands_help_has_examples() {
    for command in ["tune", "check", "results", "client", "library", "new", "doctor", "replay", "reference"] {
        Sandbox::new().run(&[command, "--help"]).exits(0).says("Examples:").says(&format!("  tensile {command} "));
    }
}
