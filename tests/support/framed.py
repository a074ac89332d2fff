"""Puts a photo in the frames that phones and camera apps give it."""

from PIL import Image, ImageDraw, ImageFont

from tests.support.pictures import opened, saved, texture

STAMP = ("Embu, Eastern, Kenya", "Lat -0.531204  Long 37.457113", "14/04/2026 09:41 GMT+03:00")


def screenshot(photo, draw):
    """A gallery's or a chat's screen, light or dark, with a status bar and buttons."""
    width, height = draw.choice([(720, 1600), (1080, 2340), (720, 1280), (360, 780)])
    paper, ink = draw.choice(
        [("black", "white"), ("white", "black"), ((18, 27, 34), "white"), ((236, 229, 221), "black")]
    )
    screen, margin = Image.new("RGB", (width, height), paper), draw.choice([0, 0, 0.04, 0.1])
    scale = min(width * (1 - 2 * margin) / photo.width, 0.7 * height / photo.height)
    shown = photo.resize((round(scale * photo.width), round(scale * photo.height)))
    screen.paste(shown, ((width - shown.width) // 2, (height - shown.height) // 2))
    pen, font = ImageDraw.Draw(screen), ImageFont.load_default(width // 24)
    if draw.random() < 0.5:
        pen.rectangle((0, 0, width, 0.1 * height), draw.choice([(7, 94, 84), (33, 150, 243)]))
    for text, x, y in (("09:41", 0.04, 0.01), ("<  Today", 0.04, 0.06), ("Share      Edit      Delete", 0.15, 0.94)):
        pen.text((x * width, y * height), text, ink, font)
    return screen


def border(photo, draw):
    """A frame on every side, or bars that make it square or tall."""
    side = round(draw.uniform(0.03, 0.15) * photo.width)
    across, down = draw.choice([(side, side), (0, 2 * side), (2 * side, 0)])
    framed = Image.new(
        "RGB", (photo.width + 2 * across, photo.height + 2 * down), draw.choice(["white", "black", "grey"])
    )
    framed.paste(photo, (across, down))
    return framed


def added_panel(photo, draw):
    """The place and time, on a strip under the photo."""
    height = round(draw.uniform(0.12, 0.3) * photo.height)
    paper, ink = draw.choice([("white", "black"), ("black", "white"), ((20, 60, 120), "white")])
    stamped = Image.new("RGB", (photo.width, photo.height + height), paper)
    stamped.paste(photo)
    return _with_stamp(stamped, (0, photo.height, photo.width, photo.height + height), ink, draw)


def covering_panel(photo, draw):
    """The place and time on a panel over the bottom of the photo, solid or see-through."""
    top, inset = draw.uniform(0.75, 0.88) * photo.height, draw.choice([0, 0, 0.03]) * photo.width
    box = (inset, top, photo.width - inset, photo.height - inset)
    shade, ink = draw.choice([((0, 0, 0), "white"), ((0, 0, 0), "white"), ((255, 255, 255), "black")])
    stamped = photo.copy()
    ImageDraw.Draw(stamped, "RGBA").rectangle(box, (*shade, draw.choice([255, 170, 128])))
    return _with_stamp(stamped, box, ink, draw)


def _with_stamp(image, box, ink, draw):
    left, top, _, bottom = box
    height, pen = bottom - top, ImageDraw.Draw(image)
    left += 0.1 * height
    if draw.random() < 0.5:
        image.paste(
            opened(texture(draw.randrange(99), (round(0.8 * height),) * 2)), (round(left), round(top + 0.1 * height))
        )
        left += 0.9 * height
    for line, text in enumerate(STAMP):
        pen.text((left, top + (0.12 + 0.27 * line) * height), text, ink, ImageFont.load_default(max(6, 0.2 * height)))
    return image


FRAMES = (screenshot, border, added_panel, covering_panel)


def framed_copy(photo, frame, draw):
    return saved(frame(photo, draw), quality=draw.randint(60, 92))
