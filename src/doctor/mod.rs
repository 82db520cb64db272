//! What this machine can do, whether our kernels are right on it, and why a log ended in failure.

pub mod log;
pub mod machine;
pub mod self_test;
