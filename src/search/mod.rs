//! Finding fast kernels with few measurements.
