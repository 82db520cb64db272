//! The staged search of old configs.

use std::collections::BTreeMap;

use super::common::Sandbox;
use super::*;

#[test]
fn each_step_is_a_stage_and_a_join_keeps_the_best_of_each_class() {
    let sandbox = Sandbox::new();
    let text = "BenchmarkProblems:
  - - {OperationType: GEMM, DataType: s, TransposeB: False, Batched: True}
    - BenchmarkCommonParameters:
        - ProblemSizes: [{Exact: [96, 96, 1, 96]}]
        - MaxThreads: [1, 2]
      ForkParameters:
        - WorkGroup: [[16, 16, 1], [8, 8, 1]]
        - DepthU: [8, 16, 32]
      JoinParameters: [MacroTile]
      BenchmarkJoinParameters:
        - GlobalSplitU: [1, 2]
      BenchmarkFinalParameters:
        - ProblemSizes: [{Exact: [64, 64, 1, 64]}]
";
    sandbox.write("config.yaml", text);
    let stages = sandbox.run(&TUNE).exits(0).events("stage");
    let stages: Vec<String> =
        stages.iter().map(|stage| format!("{} {}", stage["name"].as_str().unwrap(), stage["kernels"])).collect();
    assert_eq!(
        stages,
        ["00_MaxThreads 2", "01_BenchmarkFork 6", "Join 2", "02_GlobalSplitU 4", "Final 2", "Library 1"]
    );

    let tile_and_depth = |name: &str| {
        name.split('_')
            .nth(4)
            .unwrap()
            .rsplit_once('x')
            .map(|(tile, depth)| (tile.to_owned(), depth.to_owned()))
            .unwrap()
    };
    let mut best = BTreeMap::<String, (String, f64)>::new();
    for (name, speeds) in
        columns(&sandbox.read("out/1_BenchmarkProblems/Cijk_Ailk_Bljk_SB_00/Data/01_BenchmarkFork.csv"))
    {
        let (tile, depth) = tile_and_depth(&name);
        if best.get(&tile).is_none_or(|best| speeds[0] > best.1) {
            best.insert(tile, (depth, speeds[0]));
        }
    }
    let finalists = columns(&sandbox.read("out/2_BenchmarkData/Cijk_Ailk_Bljk_SB_00.csv"));
    let finalists: BTreeMap<String, String> = finalists.iter().map(|column| tile_and_depth(&column.0)).collect();
    assert_eq!(finalists, best.into_iter().map(|(tile, (depth, _))| (tile, depth)).collect());
}

#[test]
fn contractions_and_convolutions_are_checked_and_timed() {
    let sandbox = Sandbox::new();
    let text = "BenchmarkProblems:
  - - {OperationType: TensorContraction, DataType: s, NumIndicesC: 3, IndexAssignmentsA: [4, 0, 3, 1], IndexAssignmentsB: [3, 2, 4], MirrorDimsA: [3]}
    - ForkParameters: [{DepthU: [8]}]
      BenchmarkFinalParameters: [{ProblemSizes: [{Exact: [7, 5, 9, 3, 11]}]}]
  - - OperationType: ConvolutionForward
      DataType: s
      ConvolutionConfig: [{TensorAFormat: NCHW}, {Filter: 3x3}, {Stride: 2x2}, {PadStart: 1x1}, {PadEnd: 1x1}]
    - ForkParameters: [{DepthU: [8]}]
      BenchmarkFinalParameters: [{ProblemSizes: [{Conv: {n: 2, c: 8, k: 16, h: 10, w: 10}}]}]
";
    sandbox.write("config.yaml", text);
    assert_eq!(totals(&sandbox.run(&TUNE).exits(0)), [2, 0, 0]);
    assert_eq!(winners(&sandbox, "out").len(), 2);
}
