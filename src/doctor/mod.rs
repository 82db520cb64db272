//! What this machine can do, and why a log ended in failure.

pub mod log;
pub mod machine;
