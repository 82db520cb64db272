//! LibraryFormat, and how a run's choice of it waits in the output folder until a folder for rocBLAS is made.

use std::path::Path;

use anyhow::Result;

use crate::disk;
use crate::parameter::Values;

const RECORD: &str = "4_LibraryClient/source/LibraryFormat.txt";

/// A rocBLAS is built to read one of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    MessagePack,
    Yaml,
}

impl Format {
    pub fn named(name: &str) -> Self {
        if name.trim().eq_ignore_ascii_case("yaml") { Self::Yaml } else { Self::MessagePack }
    }

    /// A run that does not set LibraryFormat leaves an earlier run's choice as it is.
    pub fn record(run: &Path, globals: &Values) -> Result<()> {
        let chosen = globals.given("LibraryFormat").and_then(|name| name.as_str()).map(Self::named);
        chosen.map_or(Ok(()), |format| {
            disk::write(&run.join(RECORD), if format == Self::Yaml { "yaml\n" } else { "msgpack\n" })
        })
    }

    pub fn recorded(run: &Path) -> Option<Self> {
        disk::read_text(&run.join(RECORD)).ok().map(|name| Self::named(&name))
    }
}
