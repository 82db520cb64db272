//! `4_LibraryClient`: the generated library, and the folder that rocBLAS loads.

mod catalogue;
mod draft;
mod origin;
pub mod parameters;
pub mod rocblas;
mod slot;
mod sources;

pub use catalogue::{Catalogue, Code, Entry, Manifest, Section, TunedSize};
pub use draft::Draft;
pub use origin::Origin;
pub use slot::{Slot, TYPES};
pub use sources::Sources;

/// The shared library's path in its folder.
pub const LIBRARY: &str = "library/libtensile_gemm.so";
