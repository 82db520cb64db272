# Single precision, large sizes: shows how near the device's peak the kernels come.
GlobalParameters:
  DataInitTypeBeta: 0

BenchmarkProblems:
  - - OperationType: GEMM
      DataType: s
      TransposeA: False
      TransposeB: False
      Batched: True

    - ForkParameters:
        - Groups:  # The larger tile has too few registers left for a DepthU of 32.
            - - {ThreadTile: [8, 8], DepthU: 8}
              - {ThreadTile: [8, 8], DepthU: 16}
              - {ThreadTile: [8, 8], DepthU: 32}
              - {ThreadTile: [16, 8], DepthU: 8}
              - {ThreadTile: [16, 8], DepthU: 16}
        - WorkGroup: [[16, 16, 1]]
        - WorkGroupMapping: [8]
      BenchmarkFinalParameters:
        - ProblemSizes:
            # M, N, batch, K
            - Exact: [2048, 2048, 1, 2048]
            - Exact: [2048, 2048, 1, 4096]
            - Exact: [4096, 3000, 1, 1024]
