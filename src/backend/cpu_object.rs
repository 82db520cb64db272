//! Compiles a CPU's kernels as objects with names of their own. A library links many of them, and the tuner links each
//! alone, so a winner is compiled only once.

use std::sync::atomic::AtomicBool;

use super::{BuildError, Built, Toolchain};

/// From the hash of its source, so that every library finds the same object in the cache.
pub fn kernel_name(source: &str) -> String {
    format!("kernel_{}", &blake3::hash(source.as_bytes()).to_hex()[..16])
}

/// The source of a kernel's object, in which its function has `kernel_name`.
pub fn named_source(source: &str) -> String {
    format!("#define KERNEL_NAME {}\n{source}", kernel_name(source))
}

/// A C toolchain that stops before linking.
pub fn object_toolchain(mut toolchain: Toolchain) -> Toolchain {
    toolchain.recipe.flags.retain(|flag| flag != "-shared");
    toolchain.recipe.flags.push("-c".into());
    toolchain.recipe.flags_for = |_| Vec::new();
    toolchain.recipe.extension = "o";
    toolchain
}

/// Gives what `Toolchain::build_unless` would. If it has to compile, it also leaves the kernel's object in the cache.
pub fn build_and_link(toolchain: &Toolchain, source: &str, cancelled: &AtomicBool) -> Result<Built, BuildError> {
    toolchain.cached_or(source, || {
        let object = object_toolchain(toolchain.clone()).build_unless(&named_source(source), cancelled)?;
        let name = kernel_name(source);
        let entry = format!(
            "int {name}(const void *args, const void *launch, void *pool);\n\
             int tensile_main(const void *args, const void *launch, void *pool) {{ return {name}(args, launch, pool); }}\n"
        );
        toolchain.compile(&entry, Some(&object.code().map_err(BuildError::Machine)?), cancelled)
    })
}
