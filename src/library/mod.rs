//! `4_LibraryClient`: the generated library, and the folder that rocBLAS loads.

pub mod rocblas;
