"""Draws synthetic photos of plots. They exercise the product and say nothing about its accuracy."""

import io
import math
from random import Random

from PIL import Image, ImageDraw, ImageFilter

Colour = tuple[int, int, int]
CROPS = ("maize", "bean")
CONDITIONS = ("healthy", "drought", "weeds", "disease")
STAGES = ("vegetative", "flowering")
STRAW, LESION = (205, 172, 92), (92, 48, 24)


def draw_plot(
    seed: int, crop: str, condition: str, stage: str, extent: int, width: int = 480, plot: int | None = None
) -> bytes:
    """Draws one plot as a JPEG.

    Photos with the same `plot` share their skyline and soil, as a plot framed alike each week does.
    """
    draw, place = Random(seed), Random(seed if plot is None else plot)
    image, pen, horizon = _landscape(place, width)
    green = _near((62, 132, 52) if crop == "maize" else (50, 122, 74), draw, 10)
    harm = 0.35 + 0.65 * extent / 100
    for row in range(7):
        nearness = (row + 1) / 7
        y = horizon + (image.height * 1.02 - horizon) * nearness**1.6
        size = width * (0.03 + 0.2 * nearness**1.4) * (1.25 if stage == "flowering" else 0.8)
        x = -draw.random() * size
        while x < width + size:
            if condition == "weeds":
                _weeds(pen, draw, x, y, size, round(26 * harm))
            is_hit = draw.random() < harm
            colour = _mix(green, STRAW, draw.uniform(0.6, 1)) if condition == "drought" and is_hit else green
            _plant(
                pen,
                draw,
                (x, y + draw.uniform(-0.08, 0.08) * size),
                size,
                colour,
                crop,
                stage,
                condition == "disease" and is_hit,
            )
            x += size * draw.uniform(0.5, 0.9)
    return _jpeg(image)


def draw_scene(seed: int, width: int = 480) -> bytes:
    """Draws buildings, as a photo of no crop."""
    draw = Random(seed)
    image, pen, horizon = _landscape(draw, width)
    for _ in range(draw.randint(3, 6)):
        x, y, size = (
            draw.uniform(-0.1, 0.9) * width,
            draw.uniform(horizon, image.height),
            draw.uniform(0.15, 0.4) * width,
        )
        pen.rectangle((x, y - size * 0.7, x + size, y), _near((180, 170, 165), draw, 70), (40, 40, 40))
        pen.polygon(
            [(x - 6, y - size * 0.7), (x + size + 6, y - size * 0.7), (x + size / 2, y - size)],
            _near((120, 70, 70), draw, 50),
        )
        pen.rectangle((x + size * 0.4, y - size * 0.4, x + size * 0.6, y), (50, 40, 35))
    return _jpeg(image)


def _landscape(place: Random, width: int) -> tuple[Image.Image, ImageDraw.ImageDraw, int]:
    height = width * 3 // 4
    image, horizon = Image.new("RGB", (width, height)), round(height * place.uniform(0.2, 0.36))
    pen, sky, soil = ImageDraw.Draw(image), _near((140, 182, 226), place, 16), _near((128, 92, 64), place, 14)
    for y in range(height):
        pen.line((0, y, width, y), _mix(sky, (236, 240, 238), y / horizon) if y < horizon else _near(soil, place, 3))
    for _ in range(30):
        x, size = place.random() * width, place.uniform(0.01, 0.045) * width
        pen.ellipse((x - size, horizon - 1.6 * size, x + size, horizon + 0.15 * size), _near((58, 86, 66), place, 9))
    return image, pen, horizon


def _plant(
    pen: ImageDraw.ImageDraw,
    draw: Random,
    foot: tuple[float, float],
    size: float,
    colour: Colour,
    crop: str,
    stage: str,
    spotted: bool,
) -> None:
    x, y = foot
    tall = size * draw.uniform(0.85, 1.15) * (1.3 if crop == "maize" else 0.55)
    pen.line((x, y, x, y - tall), _mix(colour, (0, 0, 0), 0.3), max(1, round(size / 30)))
    for leaf in range(8):
        shade, side, top = _near(colour, draw, 16), 1 if leaf % 2 else -1, y - tall * (0.2 + 0.1 * leaf)
        reach, half = side * size * draw.uniform(0.25, 0.55), size * (0.04 if crop == "maize" else 0.11)
        if crop == "maize":
            spine = [(x + reach * t / 6, top - size * 0.2 * math.sin(t / 2.4)) for t in range(7)]
            edges = [
                [(px, py + way * half * math.sin(0.4 + t * 0.45)) for t, (px, py) in enumerate(spine)]
                for way in (1, -1)
            ]
            pen.polygon(edges[0] + edges[1][::-1], shade)
        else:
            cx = x + reach * 0.6
            spine = [(cx + draw.uniform(-0.6, 0.6) * half, top + draw.uniform(-0.5, 0.5) * half) for _ in range(6)]
            pen.ellipse((cx - half * 1.2, top - half, cx + half * 1.2, top + half), shade, _mix(shade, (0, 0, 0), 0.3))
        if spotted:
            for spot in draw.sample(spine, 4):
                pen.circle(spot, size * 0.032, LESION)
    for _ in range(5 if stage == "flowering" else 0):
        tip = (x + draw.uniform(-0.1, 0.1) * size, y - tall - draw.uniform(0.06, 0.16) * size)
        pen.line((x, y - tall, *tip), (244, 232, 200), max(1, round(size / 45)))


def _weeds(pen: ImageDraw.ImageDraw, draw: Random, x: float, y: float, size: float, blades: int) -> None:
    for _ in range(blades):
        foot = (x + draw.uniform(-0.5, 0.5) * size, y + draw.uniform(-0.1, 0.25) * size)
        tip = (foot[0] + draw.uniform(-0.15, 0.15) * size, foot[1] - draw.uniform(0.15, 0.45) * size)
        pen.line((*foot, *tip), _near((128, 178, 70), draw, 20), max(1, round(size / 40)))
        if draw.random() < 0.4:
            pen.circle(tip, size * 0.028, (196, 84, 190))


def _near(colour: Colour, draw: Random, spread: int) -> Colour:
    light = draw.randint(-spread, spread)
    red, green, blue = (max(0, min(255, part + light + draw.randint(-spread, spread) // 2)) for part in colour)
    return red, green, blue


def _mix(one: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(one, other, strict=True))
    return red, green, blue


def _jpeg(image: Image.Image) -> bytes:
    saved = io.BytesIO()
    image.filter(ImageFilter.GaussianBlur(0.5)).save(saved, "JPEG", quality=88)
    return saved.getvalue()
