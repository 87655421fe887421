"""Hypersphere attention, and the decoder layer that is built from it."""

from torch import Tensor, nn
from torch.nn import functional as F

KAPPA = 30.0


class HypersphereAttention(nn.Module):
    """A step of vMF mean shift is normalise(softmax(κ · normalise(Q) normalise(K)ᵀ + mask) V)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        # Equal at the start, so that a query first attends to what is like it.
        self.key.load_state_dict(self.query.state_dict())

    def forward(self, queries: Tensor, sources: Tensor, allowed: Tensor) -> Tensor:
        def split(x: Tensor) -> Tensor:
            return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

        mixed = F.scaled_dot_product_attention(
            F.normalize(split(self.query(queries)), dim=-1),
            F.normalize(split(self.key(sources)), dim=-1),
            split(self.value(sources)),
            attn_mask=allowed[:, None],
            scale=KAPPA,
        )
        return self.out(F.normalize(mixed, dim=-1).transpose(1, 2).flatten(2))


class DecoderLayer(nn.Module):
    """A layer runs masked cross-attention, self-attention and feed-forward, and then normalises."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.cross = HypersphereAttention(width, heads)
        self.mutual = HypersphereAttention(width, heads)
        self.feed = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, state: Tensor, pixels: Tensor, inside: Tensor, active: Tensor) -> Tensor:
        """`inside` (B, Q, P) is each query's mask so far. One whose mask is empty sees all."""
        inside = inside | ~inside.any(dim=-1, keepdim=True)
        return self.attend(state, pixels, inside, active[:, None])

    def attend(
        self, state: Tensor, pixels: Tensor, to_pixels: Tensor, to_queries: Tensor
    ) -> Tensor:
        """The two masks are flags, or numbers that are added to the attention's logits."""
        state = self.norms[0](state + self.cross(state, pixels, to_pixels))
        state = self.norms[1](state + self.mutual(state, state, to_queries))
        return F.normalize(self.norms[2](state + self.feed(state)), dim=-1)
