"""The mean-shift decoder: queries that settle on the clusters of the pixel embeddings."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.msmformer.config import MSMFormerConfig

KAPPA = 30.0
_SAME_MODE_COSINE = 0.93


class Queries(NamedTuple):
    """One layer's objects."""

    centres: Tensor
    """(B, Q, D) unit vectors."""
    radii: Tensor
    """(B, Q): the cosine at which a pixel is as likely in the mask as not."""
    logits: Tensor
    """(B, Q): whether the query is an object."""
    active: Tensor
    """(B, Q) bool: False for the seeds that found a mode already taken."""

    def mask_logits(self, embedding: Tensor) -> Tensor:
        """(B, Q, P) for unit embeddings of shape (B, P, D)."""
        return KAPPA * (self.centres @ embedding.transpose(1, 2) - self.radii[..., None])


class HypersphereAttention(nn.Module):
    """normalise(softmax(κ · normalise(Q) normalise(K)ᵀ + mask) V): a step of vMF mean shift."""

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


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.cross = HypersphereAttention(width, heads)
        self.mutual = HypersphereAttention(width, heads)
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, state: Tensor, pixels: Tensor, inside: Tensor, active: Tensor) -> Tensor:
        inside = inside | ~inside.any(dim=-1, keepdim=True)
        state = self.norms[0](state + self.cross(state, pixels, inside))
        state = self.norms[1](state + self.mutual(state, state, active[:, None]))
        return F.normalize(self.norms[2](state + self.feed(state)), dim=-1)


class Decoder(nn.Module):
    """Refines the modes of the embeddings into objects, and rejects the modes that are none.

    The paper's queries are learned constants. These start on the modes, which needs far less
    training and treats the first object of a frame like the twentieth.
    """

    def __init__(self, config: MSMFormerConfig) -> None:
        super().__init__()
        width = config.decoder_width
        self.queries = config.queries
        self.lift = nn.Linear(config.embedding, width)
        self.describe = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width))
        self.layers = nn.ModuleList(_Layer(width, config.heads) for _ in range(config.layers))
        self.head = nn.Linear(width, config.embedding + 2)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, embedding: Tensor) -> list[Queries]:
        """Every layer's queries, for (B, P, D) unit embeddings of foreground pixels."""
        modes, traits, active = find_modes(embedding.detach(), self.queries)
        pixels = self.lift(embedding)
        state = self.lift(modes) + self.describe(traits)
        inside = modes @ embedding.transpose(1, 2) > 0.7
        results = []
        for layer in self.layers:
            state = layer(state, pixels, inside, active)
            out = self.head(state)
            centres = F.normalize(modes + 0.2 * out[..., 2:], dim=-1)
            results.append(Queries(centres, 0.7 + 0.5 * out[..., 0], 8 * out[..., 1], active))
            inside = results[-1].mask_logits(embedding) > 0
        return results


@torch.no_grad()
def find_modes(embedding: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """vMF mean shift from `count` farthest-point seeds.

    Returns the modes (B, Q, D), densest first; their traits (B, Q, 3): log density, tightness and
    nearness to a denser mode; and which are distinct (B, Q). Q is the most that any image needs.
    """
    images = torch.arange(len(embedding), device=embedding.device)
    nearest = torch.full_like(embedding[..., 0], -1.0)
    seeds = []
    for _ in range(count):
        seeds.append(embedding[images, nearest.argmin(dim=1)])
        nearest = torch.maximum(nearest, (embedding * seeds[-1][:, None]).sum(dim=-1))
    modes = torch.stack(seeds, dim=1)
    for _ in range(5):
        weights = torch.exp(KAPPA * (modes @ embedding.transpose(1, 2) - 1))
        total = weights @ embedding
        modes = F.normalize(total, dim=-1)
    mass = weights.sum(dim=-1)
    tightness = total.norm(dim=-1) / mass

    order = images[:, None], mass.argsort(dim=1, descending=True, stable=True)
    modes, mass, tightness = modes[order], mass[order], tightness[order]
    to_denser = (modes @ modes.transpose(1, 2)).tril(-1).amax(dim=-1)
    distinct = to_denser < _SAME_MODE_COSINE
    density = torch.log(mass / embedding.shape[1])
    traits = torch.stack([density / 2 + 2, 50 * (1 - tightness), 4 * to_denser - 2], dim=-1)

    needed = int(distinct.sum(dim=1).max())
    kept = images[:, None], (~distinct).int().argsort(dim=1, stable=True)[:, :needed]
    return modes[kept], traits[kept], distinct[kept]
