//! The files that every generated library of a target is made from.

use std::collections::BTreeMap;

use crate::formats::results::identifier;
use crate::model::problem::TYPES;
use crate::model::target::{Chip, Platform, Target};

/// Each of these files under `assets`, with its name and its text.
macro_rules! assets {
    ($folder:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../assets/", $folder, "/", $name)))),*].as_slice()
    };
}

const HEADER: &str = "tensile_gemm.h";

/// The text of each file, by its path in the library's folder.
pub struct Sources(pub BTreeMap<String, String>);

impl Sources {
    pub fn of(target: &Target) -> Self {
        let mut sources = Self(BTreeMap::new());
        sources.add("include", assets!("library": "tensile_gemm.h"));
        sources.add("cmake", assets!("library/packaging": "tensile_gemm-config.cmake"));
        if crate::sys::IS_WINDOWS {
            sources.add("build", assets!("library/packaging": "run.bat"));
        } else {
            sources.add("build", assets!("library/packaging": "run.sh"));
            sources.add("library/pkgconfig", assets!("library/packaging": "tensile_gemm.pc"));
            sources.add("source", assets!("library/source": "exports.map"));
        }
        sources.add("examples", assets!("library/examples": "tensile_gemm.py", "example_torch.py"));
        sources.add(
            "source",
            assets!("runtime": "args.h", "small_floats.h", "activation.h", "launch.h", "launch.c", "model.h", "model.c"),
        );
        sources.add("source", assets!("runtime": "system.h"));
        sources.add("source", assets!("library/source": "catalogue.h", "convert.h", "gemm.c", "select.c"));
        sources.add("source", &[("target.h", &target_header(target))]);
        if target.platform() == Platform::Cpu {
            sources.add("source", assets!("runtime": "pool.h", "pool.c"));
            sources.add("source", assets!("library/source": "cpu.c", "blas.c"));
            sources.add("examples", assets!("library/examples": "example_numpy.py"));
            sources.add("examples", assets!("library/examples/cpu": "example.c"));
        } else {
            sources.add("source", assets!("library/source": "driver.h", "gpu.c", "workspace.c", "replay.c"));
            sources.add("source", assets!("library/source": "convert.cpp"));
            sources.add("examples", assets!("library/examples/gpu": "example.c"));
        }
        sources
    }

    fn add(&mut self, folder: &str, files: &[(&str, &str)]) {
        self.0.extend(files.iter().map(|(name, text)| (format!("{folder}/{name}"), (*text).to_owned())));
    }

    /// The host's C files. Each has its headers inlined, so that its object can be cached by its content.
    pub fn host_units(&self) -> Vec<String> {
        let names = self.0.keys().filter_map(|path| path.strip_prefix("source/")).filter(|name| name.ends_with(".c"));
        names.map(|name| self.with_headers(name)).collect()
    }

    /// The kernel that serves a GPU's untuned types.
    pub fn converting_kernel(&self) -> String {
        self.with_headers("convert.cpp")
    }

    /// A file with the text of our own headers in place of the lines that include them.
    fn with_headers(&self, name: &str) -> String {
        let expand = |line: &str| match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"')) {
            Some(header) => self.with_headers(header),
            None => format!("{line}\n"),
        };
        let path = format!("{}/{name}", if name == HEADER { "include" } else { "source" });
        self.0
            .get(&path)
            .map_or_else(|| format!("#error {name} is missing\n"), |text| text.lines().map(expand).collect())
    }
}

fn target_header(target: &Target) -> String {
    let is = |platform: Platform| i32::from(target.platform() == platform);
    let mut description = identifier(&target.name);
    let mut checks = "1".to_owned();
    if let Chip::Cpu(cpu) = target.chip {
        description = format!("a CPU with {}", identifier(&target.codename));
        // Older compilers cannot ask about F16C, which every processor with FMA and AVX2 has.
        let features = cpu.compiler_flags().iter().filter_map(|flag| flag.strip_prefix("-m"));
        for feature in features.filter(|&name| name != "f16c") {
            checks += &format!(" && CPU_HAS({feature})");
        }
    }
    let type_rows = TYPES.map(|(name, [input, output, compute])| {
        format!("{{\"{name}\", {}, {}, {}, {}}}", input.bytes(), output.bytes(), compute.bytes(), input.lanes())
    });
    format!(
        "/* What this library was made for. */\n#define TENSILE_TARGET \"{description}\"\n#define TENSILE_CPU {}\n\
         #define TENSILE_CUDA {}\n#define TENSILE_CPU_IS_SUITED ({checks})\n\
         #define TYPE_COUNT {}\n#define TYPE_ROWS {}\n",
        is(Platform::Cpu),
        is(Platform::Cuda),
        TYPES.len(),
        type_rows.join(", "),
    )
}
