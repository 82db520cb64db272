//! The GEMM calls of an application, from its logs or from size lists.
