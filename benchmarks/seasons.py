"""Reviews a plot over two seasons of weekly photos, for models of several qualities."""

from pathlib import Path

from more_itertools import chunked, map_reduce
from PIL import ImageOps

from schemas.labels import normalise
from tests.support.live_season import LiveSeason
from tests.support.pictures import opened, saved
from tests.support.seasons import Programme, eyes_on_the_ground, useless, with_auc

PLOTS = 10_000


def _run(bench, scores):
    with bench.product() as product:
        return Programme(product, PLOTS, scores).run()


def seasons_useless(bench):
    return _run(bench, useless)


def seasons_eotg(bench):
    return _run(bench, eyes_on_the_ground(bench.data / "eotg/scores.csv"))


def seasons_95(bench):
    return _run(bench, with_auc(0.95))


def seasons_99(bench):
    return _run(bench, with_auc(0.99))


def real_season(bench):
    """Soybean rows from the training and validation videos, two frames a plot, through the default bundle.

    They are mirrored, since no bundle is compared on files that it was made with. So this says nothing of accuracy.
    """
    rows = [row for row in bench.field_rows if row["source"] == "growingsoy" and row["split"] != "test"]
    plots = {}
    for (video, condition), frames in map_reduce(rows, lambda row: (row["group"], row["condition"])).items():
        for number, pair in enumerate(chunked(frames[: len(frames) // 2 * 2], 2)):
            photos = [saved(ImageOps.mirror(opened(Path(frame["path"]).read_bytes()))) for frame in pair]
            plots[f"{normalise(video)}-{condition}-{number}"] = (photos, None if condition == "healthy" else condition)
    postgres, redis, s3 = bench.servers
    with bench.product() as product:
        product.on(postgres, redis, s3, default_model="field", storage_url=f"s3://{s3.new_bucket()}").run(
            "model", "list"
        )
        return LiveSeason(product, s3, "soybean", plots).run()
