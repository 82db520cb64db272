"""Multiplies two PyTorch tensors with the tuned library, on the device that it was made for."""

import torch

import tensile_gemm

# PyTorch calls an AMD GPU "cuda" too.
DEVICE = "cpu" if tensile_gemm.TARGET == "cpu" else "cuda"


def matmul(a: torch.Tensor, b: torch.Tensor) -> tuple[torch.Tensor, str]:
    """a @ b, and the kernel that makes it. On a GPU the product is enqueued on the current stream."""
    if a.dtype != b.dtype or a.device != b.device or a.device.type != DEVICE:
        raise TypeError(f"both tensors must have the same type and be on one {DEVICE} device")
    a, b = a.resolve_conj(), b.resolve_conj()
    d = a.new_empty((a.shape[0], b.shape[1]))
    matrices = [tensile_gemm.Matrix(x.data_ptr(), x.shape, x.stride()) for x in (a, b, d)]
    element = str(a.dtype).removeprefix("torch.")
    if DEVICE == "cpu":
        return d, tensile_gemm.multiply(element, *matrices)
    with torch.cuda.device(a.device):
        return d, tensile_gemm.multiply(element, *matrices, torch.cuda.current_stream().cuda_stream)


if __name__ == "__main__":
    left, right = torch.rand(300, 500, device=DEVICE), torch.rand(200, 500, device=DEVICE).T
    product, kernel = matmul(left, right)
    torch.testing.assert_close(product, (left.double() @ right.double()).float(), rtol=1e-4, atol=0)
    print(f"the product agrees with PyTorch's, and came from {kernel}")
