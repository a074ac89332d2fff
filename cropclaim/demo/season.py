"""A synthetic programme: labelled photos to train on, and a season of claims with its manifest."""

from datetime import date, timedelta
from pathlib import Path
from random import Random

from PIL import Image, ImageEnhance, ImageOps

from cropclaim.demo.drawing import CONDITIONS, CROPS, STAGES, draw_plot, draw_scene
from worker.progress import track
from worker.spreadsheets.writing import write_table

REGIONS = ("North", "Lakeside", "Highlands")
PHOTOS_A_CLAIM = 3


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


def draw_claims(folder: Path, claims: int = 36) -> Path:
    """Draws a season of claims, and returns its manifest. A few claims get the faults that real seasons have."""
    draw, rows = Random(1), []
    for number in track(range(1, claims + 1), "Drawing claims"):
        name, crop, plot = f"SYN-{number:03}", draw.choice(CROPS), 100_000 + 10 * number
        condition, extent = draw.choice(("healthy", "healthy", *CONDITIONS)), draw.randrange(40, 91, 10)
        (folder / name).mkdir(parents=True)
        for visit in range(PHOTOS_A_CLAIM):
            photo = draw_plot(
                plot + visit + 1, crop, condition if visit else "healthy", STAGES[visit // 2], extent, 960, plot
            )
            (folder / name / f"visit-{visit + 1}.jpg").write_bytes(photo)
            rows.append(
                {
                    "photo": f"{name}/visit-{visit + 1}.jpg",
                    "claim": name,
                    "plot": f"P{number:04}",
                    "farmer": f"F{number:04}",
                }
                | {
                    "season": "Synthetic",
                    "crop": crop,
                    "region": REGIONS[number % 3],
                    "submitter": f"agent-{number % 3 + 1}",
                }
                | {"date": date.today() - timedelta(weeks=3 * (PHOTOS_A_CLAIM - visit)), "complete": "yes"}
            )
    with Image.open(folder / "SYN-001/visit-3.jpg") as original:
        ImageOps.mirror(original).resize((800, 600)).save(folder / "SYN-002/visit-3.jpg")
    for photo_path in (folder / "SYN-003").iterdir():
        with Image.open(photo_path) as original:
            ImageEnhance.Brightness(original).enhance(0.08).save(photo_path)
    (folder / "SYN-004/visit-2.jpg").write_bytes(draw_scene(7, 960))
    (folder / "SYN-005/visit-1.jpg").write_bytes(b"")
    write_table(manifest := folder.with_name("manifest.csv"), list(rows[0]), rows)
    return manifest
