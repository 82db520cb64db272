# Single precision, six sizes: a first run on any target, in under a minute.
GlobalParameters:
  DataInitTypeBeta: 0

BenchmarkProblems:
  - - OperationType: GEMM
      DataType: s
      TransposeA: False
      TransposeB: False
      Batched: True

    - ForkParameters:
        - ThreadTile: [[8, 8], [4, 4]]
        - WorkGroup: [[16, 16, 1], [16, 8, 1]]
        - DepthU: [8, 16]
        - GlobalSplitU: [1, 4]
      BenchmarkFinalParameters:
        - ProblemSizes:
            # M, N, batch, K
            - Exact: [128, 128, 1, 128]
            - Exact: [512, 512, 1, 512]
            - Exact: [1024, 1024, 1, 1024]
            - Exact: [1000, 200, 1, 777]
            - Exact: [64, 64, 32, 64]
            - Exact: [128, 128, 1, 8192]
