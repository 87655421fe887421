"""The `small` decoder: its queries start on the modes of the foreground's embeddings."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.configs import MSMFormerConfig
from jostle.models.mean_shift import mean_shift
from jostle.models.msmformer.attention import KAPPA, DecoderLayer
from jostle.models.segmentation_model import Detections, sampling_weight, subsample

_SAME_MODE_COSINE = 0.93
_DECODED_PIXELS = 1000
_MIN_SHARE = 0.003


class Queries(NamedTuple):
    """The queries are the objects that one layer of the decoder finds."""

    centres: Tensor
    """The centres are (B, Q, D) unit vectors."""
    radii: Tensor
    """At these (B, Q) cosines, a pixel is as likely in the mask as not."""
    logits: Tensor
    """These (B, Q) logits say whether each query is an object."""
    active: Tensor
    """These (B, Q) flags are false for the seeds that found a mode already taken."""

    def mask_logits(self, embedding: Tensor) -> Tensor:
        """Give (B, Q, P) mask logits for unit embeddings of shape (B, P, D)."""
        return KAPPA * (self.centres @ embedding.mT - self.radii[..., None])


class SeededDecoder(nn.Module):
    """This decoder refines the modes into objects, and rejects the modes that are none.

    This needs far less training than learned queries, and treats the first object of a frame like
    the twentieth.
    """

    def __init__(self, config: MSMFormerConfig) -> None:
        super().__init__()
        width = config.decoder_width
        self.queries = config.queries
        self.lift = nn.Linear(config.embedding, width)
        self.describe = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width))
        self.layers = nn.ModuleList(
            DecoderLayer(width, config.heads, 4 * width) for _ in range(config.layers)
        )
        self.head = nn.Linear(width, config.embedding + 2)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, embedding: Tensor) -> list[Queries]:
        """Give every layer's queries, for (B, P, D) unit embeddings of foreground pixels."""
        modes, traits, active = find_modes(embedding.detach(), self.queries)
        pixels = self.lift(embedding)
        state = self.lift(modes) + self.describe(traits)
        inside = modes @ embedding.mT > 0.7
        results = []
        for layer in self.layers:
            state = layer(state, pixels, inside, active)
            out = self.head(state)
            centres = F.normalize(modes + 0.2 * out[..., 2:], dim=-1)
            results.append(Queries(centres, 0.7 + 0.5 * out[..., 0], 8 * out[..., 1], active))
            inside = results[-1].mask_logits(embedding) > 0
        return results

    def predict(self, foreground: Tensor, embedding: Tensor) -> Detections:
        """Find the objects in one image's (h, w) logits and (h, w, D) embeddings."""
        if not (foreground > 0).any():
            return Detections(foreground, foreground[None][:0], foreground.new_zeros(0))
        pixels = _sample_pixels(embedding[foreground > 0])
        queries = self(pixels[None])[-1]
        kept = _kept(queries.logits[0], queries.mask_logits(pixels[None])[0] > 0)
        masks = queries.mask_logits(embedding.flatten(0, 1)[None])[0, kept]
        scores = queries.logits[0, kept].sigmoid()
        return Detections(foreground, masks.unflatten(1, foreground.shape), scores)


def _sample_pixels(pixels: Tensor) -> Tensor:
    """Sample the (P, D) embeddings, with small objects favoured as they are in training.

    Drawn evenly, a small object's mode is fainter than any that the decoder has seen accepted.
    """
    pool = subsample(pixels, 4 * _DECODED_PIXELS)
    areas = len(pixels) * torch.exp(12 * (pool @ pool[:400].T - 1)).mean(dim=1)
    ends = sampling_weight(areas).cumsum(dim=0)
    marks = (torch.arange(_DECODED_PIXELS, device=ends.device) + 0.5) / _DECODED_PIXELS
    return pool[torch.searchsorted(ends, marks * ends[-1])]


def _kept(logits: Tensor, claims: Tensor) -> Tensor:
    """Keep the queries taken for objects, and any whose (Q, P) claim on pixels no other has.

    The decoder is apt to reject small objects, which would then be given to a neighbour.
    """
    kept = logits > 0
    free = ~claims[kept].any(dim=0)
    for query in logits.argsort(descending=True).tolist()[int(kept.sum()) :]:
        min_pixels = max(int(claims[query].sum()) / 2, _MIN_SHARE * len(free))
        if (claims[query] & free).sum() > min_pixels:
            kept[query] = True
            free &= ~claims[query]
    return kept


def find_modes(embedding: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Find the modes (B, Q, D), densest first; their traits (B, Q, 3): log density, tightness and
    nearness to a denser mode; and which are distinct (B, Q). Q is the most that any image needs."""
    centres, mass, tightness, to_denser = mean_shift(embedding, count, KAPPA, 5)
    distinct = to_denser < _SAME_MODE_COSINE
    density = torch.log(mass / embedding.shape[1])
    traits = torch.stack([density / 2 + 2, 50 * (1 - tightness), 4 * to_denser - 2], dim=-1)
    needed = int(distinct.sum(dim=1).max())
    images = torch.arange(len(embedding), device=embedding.device)
    kept = images[:, None], (~distinct).int().argsort(dim=1, stable=True)[:, :needed]
    return centres[kept], traits[kept], distinct[kept]
