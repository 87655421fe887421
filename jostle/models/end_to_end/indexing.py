"""Pick entries by flags in a way that can be exported: ONNX graphs fail on empty tensors."""

import torch
from torch import Tensor


def first(values: Tensor) -> Tensor:
    """Flag the first of these values. Flags that include it are never all false."""
    return torch.arange(values.shape[0], device=values.device) == 0


def indices(flags: Tensor) -> Tensor:
    """Index the flags that are true, of which there must be one."""
    index = flags.nonzero()[:, 0]
    torch._check(index.shape[0] > 0)
    torch._check(index.shape[0] < 2**31)  # The exporter's own bound overflows when multiplied.
    return index


def numbered(flags: Tensor) -> Tensor:
    """Number the flags that are true from 1, and give the others 0."""
    return flags.cumsum(dim=0) * flags


def take(values: Tensor, index: Tensor) -> Tensor:
    """Read values at flat indices. ONNX Runtime runs this much faster than plain indexing."""
    return values.flatten().gather(0, index.flatten()).reshape(index.shape)
