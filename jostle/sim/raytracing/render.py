"""Shade one view of a scene: direct light, shadows, one reflection and one refraction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Calibration
from jostle.sim.raytracing.shadows import Shadows
from jostle.sim.raytracing.tracer import Atlas, Hits, Material, Tracer, dot, unit
from jostle.vision.points import pixel_rays

_OFF_SURFACE_M = 0.0005


@dataclass(frozen=True, eq=False)
class Lamp:
    position: Array
    """The position is a (3, 1) point."""
    color: Array
    """The lamp gives this (3, 1) light at the world's origin."""
    radius: float


@dataclass(frozen=True, eq=False)
class Lighting:
    lamps: Sequence[Lamp]
    ambient: Array
    surroundings: Array
    """This (H, W, 3) uint8 panorama is what rays see if they hit nothing."""
    shadows: float
    """Shadows have this strength, from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Rendering:
    """These (H, W) maps are exact. A sensor makes a frame of them."""

    radiance: Array
    """The radiance is (H, W, 3), in linear light."""
    depth: Array
    depth_behind: Array
    """This is the depth with glass left out."""
    ids: LabelImage
    dropout: Array
    """This is the material's `dropout`."""
    facing: Array
    """This is the cosine between the surface's normal and the line of sight."""
    glare: Array
    """This much of the radiance is a lamp's reflection."""


@dataclass(frozen=True, eq=False)
class Renderer:
    tracer: Tracer
    materials: Sequence[Material]
    """Each of the tracer's solids has one."""
    lighting: Lighting

    @cached_property
    def _atlas(self) -> Atlas:
        return Atlas([*self.materials, Material(self.lighting.surroundings)])

    def render(
        self, camera: Calibration, shape: tuple[int, int], rng: np.random.Generator
    ) -> Rendering:
        pose = np.asarray(camera.T_world_camera, np.float32)
        rays = pose[:3, :3] @ pixel_rays(camera, shape).reshape(-1, 3).T
        hits, sight = self.tracer.trace(pose[:3, 3:], rays), unit(rays)
        facing = -dot(hits.normals, sight)
        albedo = self._albedo(hits, sight)
        clear = self._atlas.values("clear", hits.solids)
        light, glare = self._light(hits, sight, self._shadows(hits, shape, rng))
        radiance = albedo * light
        grazing = (1 - facing) ** 2
        behind = hits.distances.copy()
        if len(glass := np.flatnonzero(clear)):
            seen, further = self._through(hits, sight, glass, rng.uniform(0, 0.25))
            passing = clear[glass] * (1 - rng.uniform(0.3, 0.9) * grazing[glass])
            tinted = seen * np.sqrt(albedo[:, glass])
            radiance[:, glass] += passing * (tinted - radiance[:, glass])
            behind[glass] += further / np.sqrt(dot(rays[:, glass], rays[:, glass]))
        self._add_reflections(radiance, hits, sight, facing, shape, rng)
        labels = np.array([*(solid.label for solid in self.tracer.solids), 0], np.uint16)
        maps = (
            hits.distances * (hits.solids >= 0),
            behind * (hits.solids >= 0),
            labels[hits.solids],
            self._atlas.values("dropout", hits.solids),
            facing,
            glare[1],
        )
        color = cv2.merge(list((radiance + glare).reshape(3, *shape)))
        return Rendering(color, *(each.reshape(shape) for each in maps))

    def _shadows(
        self, hits: Hits, shape: tuple[int, int], rng: np.random.Generator
    ) -> list[Array] | None:
        """Give how much of the sky, and then of each lamp, every pixel sees."""
        if not (strength := self.lighting.shadows):
            return None
        shadows = Shadows(self._opaque or self.tracer, hits, shape, rng)
        lit = [shadows.lit_by(lamp.position, lamp.radius) for lamp in self.lighting.lamps]
        return [1 - strength * (1 - each) for each in (0.25 + 0.75 * shadows.open_sky(), *lit)]

    @cached_property
    def _opaque(self) -> Tracer | None:
        """This traces the scene without its glass, if it has any."""
        solids = [self.tracer.solids[index] for index in self._opaque_solids[:-1]]
        return Tracer(solids) if len(solids) < len(self.materials) else None

    @cached_property
    def _opaque_solids(self) -> Array:
        return np.append(np.flatnonzero([not each.clear for each in self.materials]), -1)

    def _albedo(self, hits: Hits, sight: Array) -> Array:
        if len(missed := np.flatnonzero(hits.solids < 0)):
            x, y, z = sight[:, missed]
            hits.uv[:, missed] = np.arctan2(y, x) / np.pi, 0.5 - 0.499 * z
        return self._atlas.albedo(hits)

    def _light(
        self, hits: Hits, sight: Array, shadows: Sequence[Array] | None = None
    ) -> tuple[Array, Array]:
        """Give the diffuse light on the surfaces, and their Blinn-Phong highlights."""
        sky, *lit = shadows or [np.ones(1, np.float32)] * (len(self.lighting.lamps) + 1)
        light = self.lighting.ambient * (sky * (0.8 + 0.2 * hits.normals[2]))
        glare = np.zeros_like(light)
        gloss, shininess = (self._atlas.values(key, hits.solids) for key in ("gloss", "shininess"))
        for lamp, seen in zip(self.lighting.lamps, lit, strict=True):
            towards = lamp.position - hits.points
            squared = dot(towards, towards)
            towards /= np.sqrt(squared)
            power = seen * np.minimum(dot(lamp.position, lamp.position) / squared, 3)
            light += lamp.color * (power * np.maximum(dot(hits.normals, towards), 0))
            aligned = dot(hits.normals, unit(towards - sight))
            glare += lamp.color * (power * gloss * np.exp((shininess * (aligned - 1)).clip(-20)))
        light[:, hits.solids < 0] = 1
        return light, glare

    def _seen(self, hits: Hits, sight: Array) -> Array:
        """Shade what a reflected or refracted ray hits, without shadows."""
        light, glare = self._light(hits, sight)
        return self._albedo(hits, sight) * light + glare

    def _through(self, hits: Hits, sight: Array, glass: Array, bend: float) -> tuple[Array, Array]:
        """Give the radiance from behind these pixels of glass, and how far behind it is."""
        assert self._opaque is not None
        onward = unit(sight[:, glass] - bend * hits.normals[:, glass])
        behind = self._opaque.trace(hits.points[:, glass], onward)
        behind = behind._replace(solids=self._opaque_solids[behind.solids])
        return self._seen(behind, onward), behind.distances

    def _add_reflections(
        self,
        radiance: Array,
        hits: Hits,
        sight: Array,
        facing: Array,
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> None:
        """Blend in mirror images, traced at half resolution and blurred as by a rough surface."""
        mirror = self._atlas.values("mirror", hits.solids)
        grid = np.arange(len(mirror)).reshape(shape)[::2, ::2]
        traced = mirror[grid] > 0
        if not len(some := grid[traced]):
            return
        normals = hits.normals[:, some]
        onward = sight[:, some] + 2 * facing[some] * normals
        mirrored = self.tracer.trace(hits.points[:, some] + _OFF_SURFACE_M * normals, onward)
        image: Array = np.zeros((*grid.shape, 4), np.float32)
        image[traced] = np.vstack([self._seen(mirrored, onward), np.ones(len(some))]).T
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.7) ** 2)
        planes = np.array(cv2.split(cv2.resize(image, shape[::-1]))).reshape(4, -1)
        share = np.minimum(mirror * (1 + 3 * (1 - facing) ** 2), 0.9)
        radiance += share * (planes[:3] / np.maximum(planes[3], 1e-4) - radiance)
