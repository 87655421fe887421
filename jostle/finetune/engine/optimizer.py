"""The optimisers: Muon and AdamW for `small` networks, and the papers' AdamW for `paper`."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Muon orthogonalises the momentum's update, and gives it the size that AdamW's would have.

    PyTorch's own takes no convolution kernels and computes in bfloat16, which most CPUs emulate.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.08)
                update = orthogonalised(weight.grad.lerp(momentum, 0.92).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = 0.2 * max(update.shape) ** 0.5
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring the matrix's singular values near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    # The iteration multiplies from the left only, so it can run on the small Gram matrix.
    gram = matrix @ matrix.T
    identity = total = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        total, gram = factor @ total, factor @ gram @ factor
    return total @ matrix


def muon_and_adamw(weights: Mapping[str, Tensor], rate: float) -> list[torch.optim.Optimizer]:
    """Use Muon for the hidden matrices and kernels, and AdamW for the rest."""
    hidden: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in weights.items():
        last = name.endswith(".head.weight") or "predictor" in name or "bbox_pred" in name
        is_matrix = weight.ndim > 1 and min(weight.shape[:2]) >= 8
        (hidden if is_matrix and not last else others).append(weight)
    return [
        Muon(hidden, rate, weight_decay=0.05),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0.0, foreach=True),
    ]


def adamw(weights: Mapping[str, Tensor], rate: float) -> list[torch.optim.Optimizer]:
    """The ResNets, which come trained, learn at a tenth of the rate."""
    resnets = {name for name in weights if name.startswith(("backbone.trunks", "backbone.body"))}
    groups: list[dict[str, Any]] = [
        {"params": [weights[name] for name in weights if name not in resnets]},
        {"params": [weights[name] for name in weights if name in resnets], "lr": rate / 10},
    ]
    return [torch.optim.AdamW(groups, rate, weight_decay=0.05)]
