"""The training loop that every network shares, on one worker or several."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tensorboardX import SummaryWriter
from torch import nn

from jostle.core.errors import TrainingDiverged
from jostle.core.progress import Progress, silent
from jostle.finetune.engine import distributed
from jostle.finetune.engine.precision import Precision
from jostle.finetune.losses.pixels import Losses
from jostle.finetune.settings import TrainingSettings
from jostle.models.download import UNREADABLE
from jostle.storage.commit import write_whole

_WARM_UP_STEPS = 30
_CURVE_STEPS = 10
_MAX_OVERFLOWS = 30
"""Training has diverged after this many overflows in a row, each of which halves the loss scale."""


@dataclass(frozen=True)
class Phase:
    """A phase is a stretch of training with a learning-rate schedule of its own."""

    name: str
    until: float
    """The phase ends at this share of the whole schedule."""
    optimizers: Callable[[], list[torch.optim.Optimizer]]
    loss: Callable[[np.random.Generator], Losses]
    begin: Callable[[], object] = lambda: None


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Mean-shift weights underflow, and denormal numbers are many times slower on a CPU."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@dataclass
class Trainer:
    network: nn.Module
    settings: TrainingSettings
    precision: Precision
    checkpoint: Path
    """This file is written now and then. If it is there, training goes on from it."""
    curves: Path
    progress: Progress = silent
    steps: int = 0
    seconds: float = 0.0

    @_denormals_flushed()
    def train(self, phases: Sequence[Phase], seed: int = 0) -> None:
        saved, rank = self._restore(), distributed.rank()
        rng = np.random.default_rng((seed, rank, self.steps))
        torch.manual_seed(int(rng.integers(2**62)))
        self.network.train()
        with SummaryWriter(
            str(self.curves), purge_step=self.steps, flush_secs=10, write_to_disk=rank == 0
        ) as writer:
            for index, phase in list(enumerate(phases))[saved.get("phase", 0) :]:
                optimizers = phase.optimizers()
                if index == saved.get("phase"):
                    for optimizer, state in zip(optimizers, saved["optimizers"], strict=True):
                        optimizer.load_state_dict(state)
                else:
                    phase.begin()
                began = phases[index - 1].until if index else 0.0
                self._run(index, phase, began, optimizers, rng, writer)
        self.network.eval()

    def _run(
        self,
        index: int,
        phase: Phase,
        began: float,
        optimizers: list[torch.optim.Optimizer],
        rng: np.random.Generator,
        writer: SummaryWriter,
    ) -> None:
        groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        scaler, overflows = self.precision.scaler(), 0
        first, zero, saved = self.steps, time.monotonic() - self.seconds, self.seconds
        while (done := self._share_done()) < phase.until:
            self.progress(f"training {phase.name}", done)
            left = (phase.until - done) / (phase.until - began)
            pace = min((self.steps - first + 1) / _WARM_UP_STEPS, 1) * min(left / 0.7, 1)
            for group in groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * pace
            losses = phase.loss(rng)
            # The clock is averaged with the gradients, so that all workers stop at the same step.
            elapsed = time.monotonic() - zero - self.seconds
            clock = torch.tensor([elapsed], device=self.precision.device)
            overflows = 0 if self._step(losses, clock, optimizers, scaler) else overflows + 1
            if overflows > _MAX_OVERFLOWS * scaler.is_enabled():
                cause = f"training diverged at step {self.steps}"
                raise TrainingDiverged(f"{cause}: lower the learning rate")
            self.steps, self.seconds = self.steps + 1, self.seconds + float(clock)
            if self.steps % _CURVE_STEPS == 0 or self.steps == first + 1:
                curves = losses | {"loss": sum(losses.values()), "learning_rate": groups[0]["lr"]}
                for name, value in curves.items():
                    scalar = torch.as_tensor(value).item()
                    writer.add_scalar(f"{phase.name}/{name}", scalar, self.steps)
            if distributed.rank() == 0 and self.seconds - saved > self.settings.checkpoint_seconds:
                saved = self.seconds
                self._save(index, optimizers)

    def _share_done(self) -> float:
        minutes, steps = self.settings.minutes, self.settings.steps
        return max(self.seconds / (60 * minutes), self.steps / steps if steps else 0.0)

    def _step(
        self,
        losses: Losses,
        clock: torch.Tensor,
        optimizers: list[torch.optim.Optimizer],
        scaler: torch.amp.GradScaler,
    ) -> bool:
        """Take one step, and say whether the gradients were finite."""
        weights = [w for each in optimizers for group in each.param_groups for w in group["params"]]
        self.network.zero_grad()
        scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        for weight in weights:
            # One worker's batch may not reach a weight that another's does.
            if weight.grad is None and distributed.size() > 1:
                weight.grad = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        distributed.average([clock, *gradients])
        for optimizer in optimizers:
            scaler.unscale_(optimizer)
        finite = bool(nn.utils.clip_grad_norm_(weights, 5.0).isfinite())
        for optimizer in optimizers if finite else ():
            scaler.step(optimizer)
        scaler.update()
        return finite

    def _save(self, phase: int, optimizers: list[torch.optim.Optimizer]) -> None:
        state = {
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in optimizers],
            "phase": phase,
            "steps": self.steps,
            "seconds": self.seconds,
        }
        for torn in self.checkpoint.parent.glob(".*.partial"):
            torn.unlink()
        torch.save(state, buffer := BytesIO())
        write_whole(self.checkpoint, buffer.getvalue())

    def _restore(self) -> dict[str, Any]:
        if not self.checkpoint.exists():
            return {}
        try:
            state = torch.load(self.checkpoint, self.precision.device, weights_only=True)
        except (OSError, *UNREADABLE):
            logging.getLogger(__name__).warning("%s is damaged; starting again", self.checkpoint)
            return {}
        self.network.load_state_dict(state["network"])
        self.steps, self.seconds = state["steps"], state["seconds"]
        logging.getLogger(__name__).info("Training goes on from step %d", self.steps)
        return dict(state)
