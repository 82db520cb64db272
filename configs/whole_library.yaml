# A whole library: every type and layout, at sizes of each class. Give it a --budget of 30m or more.
# Remove the lines of the types that you do not need, and the others get their time.
GlobalParameters:
  DataInitTypeBeta: 0

BenchmarkProblems:
  # S
  - - {DataType: S, Batched: True, TransposeA: False, TransposeB: False}
    - &sizes
      BenchmarkFinalParameters:
        - ProblemSizes:  # M, N, batch, K
          - Exact: [64, 64, 1, 64]
          - Exact: [256, 256, 1, 256]
          - Exact: [512, 512, 1, 512]
          - Exact: [1024, 1024, 1, 1024]
          - Exact: [2048, 2048, 1, 2048]
          - Exact: [4096, 4096, 1, 4096]
          - Exact: [1023, 1025, 1, 1027]
          - Exact: [4096, 4096, 1, 128]
          - Exact: [4096, 1, 1, 4096]
          - Exact: [4096, 16, 1, 4096]
          - Exact: [4096, 128, 1, 4096]
          - Exact: [16, 4096, 1, 4096]
          - Exact: [128, 4096, 1, 4096]
          - Exact: [128, 128, 1, 32768]
          - Exact: [32, 32, 512, 32]
          - Exact: [256, 256, 64, 64]
  - [{DataType: S, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: S, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: S, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # D
  - [{DataType: D, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: D, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: D, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: D, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # H
  - [{DataType: H, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: H, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: H, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: H, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # HHS
  - [{DataType: H, DestDataType: H, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: H, DestDataType: H, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: H, DestDataType: H, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: H, DestDataType: H, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # HSS
  - [{DataType: H, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: H, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: H, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: H, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # BBS
  - [{DataType: B, DestDataType: B, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: B, DestDataType: B, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: B, DestDataType: B, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: B, DestDataType: B, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # BSS
  - [{DataType: B, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: B, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: B, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: B, DestDataType: S, ComputeDataType: S, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # I8II
  - [{DataType: I8, DestDataType: I, ComputeDataType: I, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: I8, DestDataType: I, ComputeDataType: I, HighPrecisionAccumulate: True, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: I8, DestDataType: I, ComputeDataType: I, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: I8, DestDataType: I, ComputeDataType: I, HighPrecisionAccumulate: True, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  # C
  - [{DataType: C, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: False, TransposeB: True, ComplexConjugateB: True}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: True, TransposeB: True, ComplexConjugateB: True}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: True, TransposeB: False, ComplexConjugateA: True}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: True, TransposeB: True, ComplexConjugateA: True}, *sizes]
  - [{DataType: C, Batched: True, TransposeA: True, TransposeB: True, ComplexConjugateA: True, ComplexConjugateB: True}, *sizes]
  # Z
  - [{DataType: Z, Batched: True, TransposeA: False, TransposeB: False}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: False, TransposeB: True}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: False, TransposeB: True, ComplexConjugateB: True}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: True, TransposeB: False}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: True, TransposeB: True}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: True, TransposeB: True, ComplexConjugateB: True}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: True, TransposeB: False, ComplexConjugateA: True}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: True, TransposeB: True, ComplexConjugateA: True}, *sizes]
  - [{DataType: Z, Batched: True, TransposeA: True, TransposeB: True, ComplexConjugateA: True, ComplexConjugateB: True}, *sizes]

LibraryLogic:
LibraryClient:
