//! The kernels for NVIDIA's GPUs, as far as they can be checked without one: each family compiles on each generation.
#![allow(clippy::unwrap_used)]

mod common;

use common::Sandbox;

const SINGLE: &str = "DataType: s";
const DOUBLE: &str = "DataType: d";
const HALF: &str = "DataType: h, DestDataType: h, ComputeDataType: s, HighPrecisionAccumulate: true";
const BFLOAT16: &str = "DataType: b, DestDataType: s, ComputeDataType: s, HighPrecisionAccumulate: true";

const SIMT: &str = "KernelFamily: Simt, WorkGroup: [16, 16, 1], ThreadTile: [8, 8], DepthU: 16";
const SMALL_SIMT: &str = "KernelFamily: Simt, WorkGroup: [6, 5, 2], ThreadTile: [3, 2], DepthU: 8";
const FMA: &str = "KernelFamily: Fma, WorkGroup: [16, 16, 1], ThreadTile: [16, 8], DepthU: 8";
const STREAMING: &str = "KernelFamily: Fma, WorkGroup: [16, 2, 8], ThreadTile: [4, 4], DepthU: 64, InnerUnroll: 4";
const MMA: &str = "KernelFamily: Mma, WorkGroup: [8, 32, 1], ThreadTile: [16, 4], DepthU: 16";
const WGMMA: &str = "KernelFamily: Wgmma, WorkGroup: [64, 4, 1], ThreadTile: [2, 64], WorkGroupCluster: [2, 1]";
const SMALL_WGMMA: &str = "KernelFamily: Wgmma, WorkGroup: [32, 4, 1], ThreadTile: [2, 2]";

/// Compiles each solution for its types, with another pair of transposes each time, and returns the bytes they spill.
fn spills(chip: &str, kernels: &[(&str, &str)]) -> Vec<u64> {
    let group = |(layout, (types, solution)): (usize, &(&str, &str))| {
        let [a, b] = [layout & 1 != 0, layout & 2 != 0];
        format!(
            "  - - {{OperationType: GEMM, {types}, TransposeA: {a}, TransposeB: {b}, Batched: true}}\n    \
             - ForkParameters: [{{Groups: [[{{{solution}}}]]}}]\n      \
             BenchmarkFinalParameters: [{{ProblemSizes: [{{Exact: [64, 64, 1, 64]}}]}}]\n"
        )
    };
    let (sandbox, groups) = (Sandbox::new(), kernels.iter().enumerate().map(group).collect::<String>());
    sandbox.write("config.yaml", format!("BenchmarkProblems:\n{groups}"));
    let outcome = sandbox.run(&["tune", "config.yaml", "-o", "out", "--target", chip, "--compile-only", "--json"]);
    let outcome = outcome.exits(0);
    let compiled = outcome.events("compiled");
    assert_eq!(compiled.len(), kernels.len(), "{:?}", outcome.events("failure"));
    compiled.iter().map(|event| event["resources"]["spill_bytes"].as_u64().unwrap()).collect()
}

#[test]
#[ignore = "needs NVRTC"]
fn hoppers_leading_kernels_do_not_spill() {
    let kernels =
        [(SINGLE, FMA), (SINGLE, STREAMING), (SINGLE, SIMT), (DOUBLE, MMA), (HALF, WGMMA), (BFLOAT16, SMALL_WGMMA)];
    assert_eq!(spills("sm_90", &kernels), [0; 6]);
}

#[test]
#[ignore = "needs NVRTC"]
fn other_generations_have_their_families() {
    spills("sm_75", &[(HALF, SMALL_SIMT), ("DataType: z", SMALL_SIMT)]);
    spills("sm_80", &[(DOUBLE, MMA), (BFLOAT16, MMA), (SINGLE, STREAMING)]);
    spills("sm_120", &[(SINGLE, STREAMING), (HALF, MMA)]);
}
