//! What this machine can do, and why a log ended in failure.
