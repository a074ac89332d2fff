"""Synthetic stand-ins for whole-plot photos, made from field close-ups.

No real one is available to train the starter on, so these teach its router that a plot is not a leaf.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

CANVAS, SIZE = 512, 256
Point = tuple[float, float]


def heap(leaves: Sequence[Path], scene: Path, draw: Random) -> Image.Image:
    """A broad-leaved crop: close-ups, shrunk and heaped up below a horizon."""
    canvas = _opened(scene).resize((CANVAS, CANVAS))
    horizon = draw.choice([0, draw.randint(SIZE // 4, SIZE)])
    nearest, tall = draw.randint(70, 170), draw.uniform(1, 2.5)
    soft_edge = Image.radial_gradient("L").point(lambda radius: max(0, min(255, 4 * (180 - radius))))
    tiles = [_opened(path) for path in draw.sample(leaves, 10)]
    y = horizon - nearest // 4
    while y < CANVAS:
        width = max(24, int(nearest * (0.4 + 0.6 * y / CANVAS)))
        for x in range(-width // 2, CANVAS, width // 3):
            size, angle = (width, int(width * tall)), draw.uniform(-35, 35)
            tile, mask = (part.resize(size).rotate(angle, expand=True) for part in (draw.choice(tiles), soft_edge))
            shaded = ImageEnhance.Brightness(tile).enhance(draw.uniform(0.4, 1.2))
            canvas.paste(shaded, (x + draw.randint(-8, 8), y + draw.randint(-width // 3, width // 3)), mask)
        y += width // 2
    return canvas.resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def stand(leaves: Sequence[Path], scene: Path, draw: Random) -> Image.Image:
    """A cereal: rows of stalks with arching blades, cut from close-ups, on bare soil. Seedlings to dry stands."""
    canvas = _opened(scene).resize((CANVAS, CANVAS))
    horizon = draw.choice([0, draw.randint(40, 260)])
    canvas.paste(_soil(draw), (0, horizon))
    skins = [_opened(path).crop((64, 64, 192, 192)) for path in draw.sample(leaves, 6)]
    straw, dryness = Image.new("RGB", skins[0].size, (190, 165, 110)), draw.choice([0, 0, draw.random()])
    skins = [Image.blend(skin, straw, dryness * draw.random() ** 0.5) for skin in skins]
    tallest, spacing = draw.uniform(110, 620), draw.uniform(0.18, 0.55)
    foot = horizon + 10.0
    while foot < CANVAS + tallest / 3:
        height = tallest * min(1, 0.25 + 0.75 * (foot - horizon) / (CANVAS - horizon))
        x = -draw.uniform(0, height * spacing)
        while x < CANVAS + 20:
            _plant(canvas, (x, foot + draw.uniform(-0.1, 0.1) * height), height * draw.uniform(0.7, 1.1), skins, draw)
            x += max(22, height * spacing) * draw.uniform(0.6, 1.4)
        foot += max(22, height * spacing * 0.7)
    return canvas.resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def _plant(canvas: Image.Image, foot: Point, height: float, skins: Sequence[Image.Image], draw: Random) -> None:
    lean = draw.uniform(-0.12, 0.12)
    _blade(canvas, foot, lean, 0, 0.8 * height, 0.014 * height, skins, draw)
    for number in range(draw.randint(5, 10)):
        up, side = draw.uniform(0.1, 0.8) * height, 1 if number % 2 else -1
        angle, droop = side * draw.uniform(0.15, 0.9), side * draw.uniform(0.2, 2.4)
        length, width = height * draw.uniform(0.3, 0.6), height * draw.uniform(0.012, 0.04)
        _blade(canvas, (foot[0] + lean * up, foot[1] - up), angle, droop, length, width, skins, draw)


def _blade(
    canvas: Image.Image,
    root: Point,
    angle: float,
    droop: float,
    length: float,
    width: float,
    skins: Sequence[Image.Image],
    draw: Random,
) -> None:
    along = np.linspace(0, 1, 12)
    heading = angle + droop * along**1.5
    spine = root + np.cumsum(np.stack([np.sin(heading), -np.cos(heading)], 1), 0) * length / len(along)
    across = np.stack([np.cos(heading), np.sin(heading)], 1) * width * np.sin(math.pi * (0.15 + 0.85 * along))[:, None]
    corner = (spine.min(0) - width).astype(int)
    size = tuple((spine.max(0) + width - corner + 2).astype(int).tolist())
    skin, light = draw.choice(skins).resize(size), draw.uniform(0.45, 1.25)
    # The two halves of a blade catch the light differently.
    for side in (1, -1):
        mask, outline = Image.new("L", size), np.concatenate([spine, (spine + side * across)[::-1]]) - corner
        ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=255)
        lit = ImageEnhance.Brightness(skin).enhance(light * draw.uniform(0.75, 1.25))
        canvas.paste(lit, tuple(corner.tolist()), mask)


def _soil(draw: Random) -> Image.Image:
    noise = np.random.default_rng(draw.getrandbits(32))
    grains = (Image.fromarray(noise.standard_normal((side, side), np.float32)) for side in (8, 32, 96, 256))
    relief = sum(np.asarray(grain.resize((CANVAS, CANVAS), Image.Resampling.BICUBIC)) for grain in grains)
    colour = draw.uniform(60, 170) * np.array([1, draw.uniform(0.65, 1.05), draw.uniform(0.45, 0.65)])
    return Image.fromarray((colour * (1 + 0.12 * np.atleast_3d(relief))).clip(0, 255).astype(np.uint8))


def _opened(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")
