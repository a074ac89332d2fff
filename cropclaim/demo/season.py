"""A synthetic programme: labelled photos to train on, one season that has ended, and one in mid-course."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image, ImageEnhance, ImageOps

from cropclaim.demo.drawing import CONDITIONS, CROPS, STAGES, draw_plot, draw_scene
from worker.progress import track
from worker.spreadsheets.writing import write_table

REGIONS = ("North", "Lakeside")
RUNNING, ENDED = "Synthetic 2", "Synthetic 1"
RUNNING_PLOTS, ENDED_PLOTS, WEEKS_SO_FAR, WIDTH = 24, 72, 5, 640


def draw_training_set(folder: Path, each: int = 50) -> Path:
    """Draws labelled photos to train on, and returns their table."""
    folder.mkdir(parents=True)
    draw, rows = Random(0), []
    kinds = [(crop, condition) for crop in CROPS for condition in ("healthy", *CONDITIONS)] + [("", "")]
    for number, (crop, condition) in enumerate(track(kinds * each, "Drawing training photos")):
        stage, extent = draw.choice(STAGES), 0 if condition == "healthy" else draw.randrange(20, 101, 10)
        (folder / f"{number}.jpg").write_bytes(
            draw_plot(number, crop, condition, stage, extent) if crop else draw_scene(number)
        )
        labels = {"crop": crop, "condition": condition, "stage": stage, "extent": extent} if crop else {}
        rows.append({"path": f"{number}.jpg", "source": "synthetic", **labels})
    write_table(table := folder / "labels.csv", ["path", "crop", "condition", "stage", "extent", "source"], rows)
    return table


class Plot(NamedTuple):
    """What was drawn of one claim."""

    number: int
    crop: str
    condition: str
    extent: int
    is_running: bool

    @property
    def name(self) -> str:
        return f"SYN-{self.number:03}"


def plots() -> list[Plot]:
    """The plots of the running season, and then those of the one that has ended."""
    draw = Random(1)
    return [
        Plot(
            number,
            draw.choice(CROPS) if number <= RUNNING_PLOTS else CROPS[0],
            draw.choice(("healthy", "healthy", "healthy", *CONDITIONS)),
            draw.randrange(40, 91, 10),
            number <= RUNNING_PLOTS,
        )
        for number in range(1, RUNNING_PLOTS + ENDED_PLOTS + 1)
    ]


def draw_claims(folder: Path) -> Path:
    """Draws the claims, and returns their manifest. A few get the faults that real seasons have."""
    rows = [row for plot in track(plots(), "Drawing claims") for row in _draw_visits(folder, plot)]
    with Image.open(folder / "SYN-001/week-3.jpg") as original:
        ImageOps.mirror(original).resize((560, 420)).save(folder / "SYN-002/week-3.jpg")
    with Image.open(dark := folder / f"SYN-003/week-{WEEKS_SO_FAR}.jpg") as original:
        ImageEnhance.Brightness(original).enhance(0.08).save(dark)
    (folder / "SYN-004/week-2.jpg").write_bytes(draw_scene(7, WIDTH))
    (folder / "SYN-005/week-1.jpg").write_bytes(b"")
    write_table(manifest := folder.with_name("manifest.csv"), list(rows[0]), rows)
    return manifest


def _draw_visits(folder: Path, plot: Plot) -> Iterator[dict[str, object]]:
    """Draws a plot's weekly photos, and gives each one's row of the manifest."""
    today, seed = date.today(), 100_000 + 10 * plot.number
    start = today - timedelta(weeks=WEEKS_SO_FAR - 1 if plot.is_running else 30, days=1)
    # Every seventh plot's photo is overdue.
    weeks = (WEEKS_SO_FAR - 2 * (plot.number % 7 == 0)) if plot.is_running else 2
    reports = plot.is_running and plot.condition != "healthy" and plot.number % 2
    claim = {
        "claim": plot.name,
        "plot": f"P{plot.number:04}",
        "farmer": f"F{plot.number:04}",
        "phone": f"000 {plot.number:04}",
        "crop": plot.crop,
        "region": REGIONS[plot.number % 2],
        "submitter": f"agent-{plot.number % 3 + 1}",
        "season": RUNNING if plot.is_running else ENDED,
        "season_start": start,
        "season_end": start + timedelta(weeks=10),
        "complete": "no" if plot.is_running else "yes",
        "sum_insured": 5000 + 500 * (plot.number % 5),
        "currency": "KES",
        "loss_reported": today if reports else None,
    }
    (folder / plot.name).mkdir(parents=True)
    for week in range(weeks):
        condition, path = plot.condition if 2 * week >= weeks else "healthy", f"{plot.name}/week-{week + 1}.jpg"
        (folder / path).write_bytes(
            draw_plot(seed + week + 1, plot.crop, condition, STAGES[2 * week // weeks], plot.extent, WIDTH, seed)
        )
        yield claim | {"photo": path, "date": start + timedelta(weeks=week)}
