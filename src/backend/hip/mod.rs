//! AMD GPUs, through the HIP runtime.

use super::{Backend, Fault};
use crate::diagnostic::Diagnostic;

pub(super) static BACKEND: Backend = Backend {
    devices: || Err(missing()),
    notices: |_| Vec::new(),
    recipe: |_| Err(missing()),
    resources: |_, _| None,
    open: |_| Err(Fault::Lost(missing().message)),
};

fn missing() -> Diagnostic {
    Diagnostic::error("ROCm was not found", "install it")
}
