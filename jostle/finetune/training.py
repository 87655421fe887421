"""The training loop that every network shares."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from jostle.core.errors import JostleError
from jostle.core.progress import Progress
from jostle.finetune.optimizer import make_optimizers

_WARM_UP_STEPS = 30
_CHECKPOINT_SECONDS = 120


@dataclass(frozen=True)
class Schedule:
    """Training ends after `minutes`, or after `steps` if that comes first."""

    rate: float
    minutes: float
    steps: int | None = None

    def done(self, steps: int, seconds: float) -> float:
        return max(seconds / (60 * self.minutes), steps / self.steps if self.steps else 0.0)


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Mean-shift weights underflow, and denormal numbers are many times slower on a CPU."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_denormals_flushed()
def train(
    network: nn.Module,
    next_loss: Callable[[], Tensor],
    schedule: Schedule,
    progress: Progress,
    checkpoint: Path | None = None,
) -> int:
    """Minimise `next_loss`, going on from `checkpoint` if it exists. Returns the steps taken."""
    steps, seconds = 0, 0.0
    if checkpoint is not None and checkpoint.exists():
        state = load_file(checkpoint)
        steps, seconds = int(state.pop("steps")), float(state.pop("seconds"))
        network.load_state_dict(state)
    optimizers = make_optimizers(network, schedule.rate)
    network.train()
    first_step, began, saved = steps, time.monotonic() - seconds, seconds
    while (done := schedule.done(steps, seconds)) < 1:
        warmth = min((steps - first_step + 1) / _WARM_UP_STEPS, 1)
        loss = next_loss()
        network.zero_grad()
        loss.backward()
        if not nn.utils.clip_grad_norm_(network.parameters(), 5.0).isfinite():
            raise JostleError(f"training diverged at step {steps}: lower the learning rate")
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.rate * warmth * min((1 - done) / 0.7, 1)
            optimizer.step()
        steps, seconds = steps + 1, time.monotonic() - began
        progress("training", min(schedule.done(steps, seconds), 1))
        if checkpoint is not None and seconds - saved > _CHECKPOINT_SECONDS:
            saved = seconds
            state = {name: value.contiguous() for name, value in network.state_dict().items()}
            state |= {"steps": torch.tensor(steps), "seconds": torch.tensor(seconds)}
            save_file(state, partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
    network.eval()
    return steps
