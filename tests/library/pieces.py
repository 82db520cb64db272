"""Unaligned products that are made in pieces, repeated with new values on two streams and in a graph."""

import time

import tensile_gemm
import torch

VOCABULARY, TOKENS, WIDTH = 50257, 4096, 768


def check(a, b):
    d = a.new_empty((a.shape[0], b.shape[1]))
    matrices = [tensile_gemm.Matrix(x.data_ptr(), x.shape, x.stride()) for x in (a, b, d)]

    def multiply():
        return tensile_gemm.multiply("bfloat16", *matrices, torch.cuda.current_stream().cuda_stream)

    def repeat(call):
        microseconds = []
        for _ in range(5):
            a.random_(-1, 2), b.random_(-1, 2), d.fill_(torch.nan)
            start = time.perf_counter()
            call()
            microseconds.append(round((time.perf_counter() - start) * 1e6))
            assert torch.equal(d, (a.float() @ b.float()).bfloat16())
        print("microseconds on the host:", microseconds)

    repeat(multiply)
    with torch.cuda.stream(torch.cuda.Stream()):
        repeat(multiply)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        print(multiply())
    repeat(graph.replay)


def matrix(rows, columns):
    return torch.empty(rows, columns, device="cuda", dtype=torch.bfloat16)


check(matrix(TOKENS, VOCABULARY), matrix(VOCABULARY, WIDTH))
check(matrix(TOKENS, VOCABULARY).T, matrix(TOKENS, WIDTH))
