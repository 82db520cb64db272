"""Multiplies two NumPy arrays with the tuned library."""

import numpy as np

import tensile_gemm


def matmul(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, str]:
    """a @ b, and the kernel that made it."""
    if a.dtype != b.dtype:
        raise TypeError("both arrays must have the same type")
    d = np.empty((a.shape[0], b.shape[1]), a.dtype)
    matrices = [tensile_gemm.Matrix(x.ctypes.data, x.shape, [s // x.itemsize for s in x.strides]) for x in (a, b, d)]
    return d, tensile_gemm.multiply(a.dtype.name, *matrices)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    left, right = random.random((300, 500), np.float32), random.random((200, 500), np.float32).T
    product, kernel = matmul(left, right)
    np.testing.assert_allclose(product, left @ right, rtol=1e-4)
    print(f"the product agrees with NumPy's, and came from {kernel}")
