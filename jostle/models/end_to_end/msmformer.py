"""MSMFormer with queries that start on the modes of the cells' embeddings, however many."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.configs import EndToEndMSMFormerConfig
from jostle.models.end_to_end.backbone import CellMaps, Cells
from jostle.models.end_to_end.boxes import beyond, middles, sides, size
from jostle.models.end_to_end.network import EndToEndModel, Masks, unclaimed_share
from jostle.models.msmformer.attention import KAPPA, DecoderLayer

_BAND_SIDES_PX = (20.0, 60.0, 180.0)
_WAVES, _LOOKS = 16, 6
_SHIFTS = 3
_SAME_MODE_COSINE = 0.9
_MASK_GAIN = 16.0
_ABSENT = -1e4
_MIN_LOGIT = -2.0
_SLACK = 10.0
"""A foreground cell goes to its best query unless that one's logit is this far below 0."""


class _Embedding(nn.Module):
    """This puts cells on the hypersphere, by Fourier features of their box and their look.

    The cosine of two cells then falls with the distance between their boxes, measured against the
    boxes' size, and with the difference in look. It does not depend on where in the image they are.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.look_predictor = nn.Linear(features, _LOOKS, bias=False)
        nn.init.normal_(self.look_predictor.weight, std=0.03)
        self.sharpness = nn.Parameter(torch.zeros(len(_BAND_SIDES_PX)))
        self.waves: Tensor
        waves = [nn.init.orthogonal_(torch.empty(4 + _LOOKS, _WAVES)) for _ in _BAND_SIDES_PX]
        self.register_buffer("waves", torch.cat(waves, dim=1) * _WAVES**0.5)

    def forward(self, cells: Cells) -> Tensor:
        bands = cells.boxes.new_tensor(_BAND_SIDES_PX)
        rates = (self.sharpness.exp() / (0.7 * bands))[:, None].expand(-1, _WAVES).flatten()
        phase = cells.boxes @ (self.waves[:4] * rates)
        phase = phase + self.look_predictor(cells.features) @ self.waves[4:]
        sizes = size(cells.boxes).clamp(_BAND_SIDES_PX[0], _BAND_SIDES_PX[-1])
        gates = F.normalize((-((sizes / bands).log() ** 2)).exp(), dim=-1) / _WAVES**0.5
        gates = gates @ torch.eye(len(bands), device=bands.device).repeat_interleave(_WAVES, dim=1)
        return torch.cat([phase.sin() * gates, phase.cos() * gates], dim=-1)


class Points(NamedTuple):
    cells: Cells
    embedding: Tensor
    """The embeddings are (B, P, D) unit vectors."""


class Queries(NamedTuple):
    """The queries are the objects that one layer of the decoder finds."""

    centres: Tensor
    """The centres are (B, Q, D) unit vectors."""
    boxes: Tensor
    radii: Tensor
    """At these (B, Q, 1) cosines, a cell is as likely in the mask as not."""
    filters: Tensor
    """These (B, Q, C) weights on a cell's features add to its logit."""
    logits: Tensor
    """These (B, Q) logits say whether each query is an object."""

    def mask_logits(self, points: Points) -> Tensor:
        """Give the (B, Q, P) logits that the cells are in each query's mask."""
        near = _MASK_GAIN * (self.centres @ points.embedding.mT - self.radii)
        far = 6 * beyond(self.boxes, points.cells.places)
        return near + self.filters @ points.cells.features.mT - far


class Modes(NamedTuple):
    centres: Tensor
    traits: Tensor
    """These (B, Q, 3) traits are log density, tightness and nearness to a denser mode."""
    distinct: Tensor
    """These (B, Q) flags are false for the seeds that found a mode already taken."""


@torch.no_grad()
def find_modes(embedding: Tensor, present: Tensor) -> Modes:
    """Run von Mises-Fisher mean shift from every other one of the points that are `present`."""
    centres, points = embedding[:, ::2], embedding * present[..., None]
    for _ in range(_SHIFTS):
        weights = ((KAPPA * centres) @ points.mT - KAPPA).exp()
        total = weights @ points
        centres = F.normalize(total, dim=-1)
    mass = weights.sum(dim=-1).clamp(min=1e-3)
    # Seeds that end on one mode have the same mass but for rounding, so their order decides.
    order = torch.arange(mass.shape[1], device=mass.device)
    rank = (mass - 1e-3 * order) * present[:, ::2] - 1e3 * ~present[:, ::2]
    to_denser = (centres @ centres.mT * (rank[:, None] > rank[..., None])).amax(dim=-1)
    tightness = total.norm(dim=-1) / mass
    traits = torch.stack([mass.log() - 2, 50 * (1 - tightness), 4 * to_denser - 2], dim=-1)
    return Modes(centres, traits, (to_denser < _SAME_MODE_COSINE) & present[:, ::2])


class MSMFormer(EndToEndModel):
    config: EndToEndMSMFormerConfig

    def __init__(self, config: EndToEndMSMFormerConfig) -> None:
        super().__init__(config)
        width = config.decoder_width
        self.embed = _Embedding(config.features)
        self.lift = nn.Sequential(nn.Linear(config.features, width), nn.LayerNorm(width))
        self.describe = nn.Sequential(nn.Linear(8, width), nn.ReLU(), nn.Linear(width, width))
        self.layers = nn.ModuleList(
            DecoderLayer(width, config.heads, 4 * width) for _ in range(config.layers)
        )
        self.predictor = nn.Linear(width, config.features + 2)
        nn.init.zeros_(self.predictor.weight)
        nn.init.zeros_(self.predictor.bias)

    def decode(self, points: Points, present: Tensor, modes: Modes) -> list[Queries]:
        """Give every layer's queries. Each layer also shifts its centres to their masks' means."""
        cells, embedding = points
        pixels, centres = self.lift(cells.features), modes.centres
        absent = _ABSENT * ~present[:, None]
        shares = (_MASK_GAIN * centres @ embedding.detach().mT + absent).softmax(dim=-1)
        boxes = shares @ cells.boxes.detach()
        traits = torch.cat([modes.traits, _fit(shares, cells.places, boxes)], dim=-1)
        state = shares @ pixels + self.describe(traits)
        results = []
        for layer in self.layers:
            assert isinstance(layer, DecoderLayer)
            towards = _MASK_GAIN * centres.detach()
            to_pixels = towards @ embedding.detach().mT + absent
            to_queries = 0.5 * towards @ centres.detach().mT + _ABSENT * ~modes.distinct[:, None]
            state = layer.attend(state, pixels, to_pixels, to_queries)
            out = self.predictor(state)
            queries = Queries(centres, boxes, 0.6 + out[..., :1], out[..., 2:], 8 * out[..., 1])
            shares = (F.logsigmoid(queries.mask_logits(points)) + absent).softmax(dim=-1)
            centres, boxes = F.normalize(shares @ embedding, dim=-1), shares @ cells.boxes
            results.append(queries._replace(centres=centres, boxes=boxes))
        return results

    def masks(self, maps: CellMaps, cells: Cells, sampled: Tensor) -> Masks:
        everywhere = Points(cells, self.embed(cells))
        points = Points(cells.at(sampled), everywhere.embedding.index_select(1, sampled))
        present = torch.ones_like(sampled, dtype=torch.bool)[None]
        modes = find_modes(points.embedding, present)
        distinct = modes.distinct[0].nonzero()[:, 0]
        queries = self.decode(points, present, Modes(*(each[:, distinct] for each in modes)))[-1]
        logits = queries.logits[0]
        # A doubted query stays if no surer one claims its cells, which would go to a neighbour.
        alone = unclaimed_share(logits, queries.mask_logits(points)[0] > 0) > 0.5
        kept = ((logits > 0) | (alone & (logits > _MIN_LOGIT))).nonzero()[:, 0]
        queries = Queries(*(each[:, kept] for each in queries))
        return Masks(queries.mask_logits(everywhere)[0] + _SLACK, logits[kept].sigmoid())


def _fit(shares: Tensor, places: Tensor, boxes: Tensor) -> Tensor:
    """Describe how each mode's cells fill the box that they give: a fragment fills it badly."""
    offsets = (places[:, None] - middles(boxes)[:, :, None]) / sides(boxes)[:, :, None]
    mean = (shares[..., None] * offsets).sum(dim=2)
    spread = (shares[..., None] * offsets * offsets).sum(dim=2) - mean * mean
    filling = (12 * spread).clamp(1e-3, 4.0).sqrt()
    return torch.cat([4 * mean.abs().clamp(max=1.0), filling, (size(boxes) / 50).log()], dim=-1)
