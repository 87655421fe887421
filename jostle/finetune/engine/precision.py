"""Mixed precision, where the hardware has it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

import torch


@dataclass(frozen=True)
class Precision:
    device: torch.device
    dtype: torch.dtype = torch.float32

    @classmethod
    def named(cls, name: str, device: torch.device) -> Self:
        """`auto` takes 16 bits only where they are native: emulated, they are slower than 32."""
        if name != "auto":
            return cls(device, getattr(torch, name))
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(device, torch.bfloat16 if native else torch.float16)
        native = torch.cpu._is_avx512_bf16_supported()
        return cls(device, torch.bfloat16 if native else torch.float32)

    def mixed(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def scaler(self) -> torch.amp.GradScaler:
        """Gradients underflow in float16 unless the loss is scaled up."""
        return torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
