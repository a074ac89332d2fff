"""What training and faster runtimes give, on the public photos' test split."""

import shutil
from pathlib import Path
from random import Random
from statistics import mean

import numpy as np
from matplotlib.figure import Figure

from benchmarks.bench import cost
from tests.support.ledger import Ledger
from tests.support.pictures import texture, write
from tests.support.servers import ROOT
from training.starter import CROPS
from worker.models.bundle import STARTER, load_bundle
from worker.models.devices import torch_device
from worker.models.model import Model
from worker.photos.gpu_jpeg import GpuJpeg
from worker.scoring.judging import judge
from worker.scoring.opening import open_photo

HEADLINES = ("accuracy", "accuracy_without_abstention", "rec_damaged", "rec_healthy", "others_accuracy", "macro_f1")
LEFT_OUT = {("tomato", "leaf_mold"), ("maize", "gray_leaf_spot"), ("apple", "black_rot"), ("grape", "esca")}
REVIEWS = (50, 100, 200, 400, 800)


def headlines(figures, names=HEADLINES):
    values = {name: figures[name]["value"] if isinstance(figures[name], dict) else figures[name] for name in names}
    return {name: round(value, 4) for name, value in values.items() if value is not None}


def same_answers(bench):
    tests = [row for row in bench.rows if row["split"] == "test"]
    folder, found, outcomes = (
        write(bench.folder / "test-photos", {f"{i}/a.jpg": Path(r["path"]).read_bytes() for i, r in enumerate(tests)}),
        {},
        [],
    )
    for runtime in ("eager", "float32", "auto"):
        product = bench.product(runtime=runtime)
        outcomes.append([row["outcome"] for row in product.score(folder).values()])
        figures = product.json("evaluate", bench.table(tests))
        changed = sum(one != other for one, other in zip(outcomes[0], outcomes[-1], strict=True))
        found[figures["runtime"]] = headlines(figures["overall"], ("rec_damaged", "macro_f1")) | {
            "changed": changed,
            "in_float32": product.count("decisions WHERE runtime LIKE '%f32'"),
        }
    return found | {"photos": len(tests), "full_size_decoding": _full_size_decoding(bench)}


def _full_size_decoding(bench):
    """The path of nvJPEG, against Pillow's. Without a GPU, TorchCodec's CPU decoder stands in."""
    files = dict(enumerate(path.read_bytes() for path in (bench.data / "eotg/photos").iterdir()))
    reduced = GpuJpeg(device := torch_device("auto").type).reduced(files, 224)
    model = Model(load_bundle(STARTER), bench.product().settings)
    own, pillow = ([open_photo(files[i], [224], given.get(i)).views for i in reduced] for given in (reduced, {}))
    pairs = zip(judge(model, own), judge(model, pillow), strict=True)
    return {
        "device": device,
        "photos": len(reduced),
        "mean_difference_in_levels": round(float(np.abs(np.array(own, int) - pillow).mean()), 2),
        "changed": sum(one.verdict.outcome != other.verdict.outcome for one, other in pairs),
    }


def new_crop(bench):
    """Default settings, from the publisher's weights, on all of iBean and on a tenth of it."""
    product, beans, found = bench.product(), [row for row in bench.rows if row["source"] == "ibean"], {}
    for name, rows in (("tenth", beans[::10]), ("whole", beans)):
        found[name] = cost(product, "train", bench.table(rows), "--out", name) | {"photos": len(rows)}
        found[name] |= headlines(product.json("evaluate", bench.table(beans), "--model", name)["overall"])
    return found


def without_bean(bench):
    """Three epochs of the fast preset, on the public photos without bean and without four conditions."""
    if not (bundle := bench.folder / "without-bean").exists():
        rows = [
            row
            for row in bench.rows
            if row["split"] != "test" and row["crop"] != "bean" and (row["crop"], row["condition"]) not in LEFT_OUT
        ]
        bench.product().run(
            "train", bench.table(rows), "--out", bundle, "--epochs", 3, "--crops", ",".join(set(CROPS) - {"bean"})
        )
    return bundle


def unseen(bench):
    product, found = bench.product(), {}
    for name, kept_out in (
        ("conditions", lambda r: (r["crop"], r["condition"]) in LEFT_OUT),
        ("crop", lambda r: r["crop"] == "bean"),
    ):
        rows = [row for row in bench.rows if kept_out(row) and row["condition"] != "healthy" and row["split"] == "test"]
        folder = write(
            bench.folder / f"unseen-{name}", {f"{i}.jpg": Path(row["path"]).read_bytes() for i, row in enumerate(rows)}
        )
        found[name] = product.json("score", folder, "--model", without_bean(bench))["outcomes"]
    return found


def adding(bench):
    product, beans = bench.product(), [row for row in bench.rows if row["source"] == "ibean"]
    old = bench.table([row for row in bench.rows if row["crop"] != "bean" and row["source"] != "eotg"])
    found = {
        name: cost(product, "add-crop", bench.table(rows), "--model", without_bean(bench), "--out", name)
        for name, rows in (("tenth", beans[::10]), ("whole", beans))
    }
    for name, bundle in (("old_crops_before", without_bean(bench)), ("old_crops_after", "whole")):
        found[name] = headlines(product.json("evaluate", old, "--model", bundle)["overall"])
    return found | {"bean": headlines(product.json("evaluate", bench.table(beans), "--model", "whole")["overall"])}


def cold_start(bench):
    """iBean arrives as claims at a bundle without bean. Reviews are answered with the published labels."""
    product, beans = bench.product(), [row for row in bench.rows if row["source"] == "ibean"]
    product.run("model", "promote", without_bean(bench))
    ledger, arriving = Ledger(product.db, product.settings), [row for row in beans if row["split"] != "test"]
    ledger.policy(quiet_days=0, second_opinion_share=0)
    Random(0).shuffle(arriving)
    user = ledger.user("published-labels")
    tests = {f"{i}.jpg": Path(row["path"]).read_bytes() for i, row in enumerate(beans) if row["split"] == "test"}
    at_first = bench.product().score(write(bench.folder / "bean-tests", tests), "--model", without_bean(bench))
    healthy = [
        at_first[name]["outcome"] == "healthy" for name in tests if beans[int(name[:-4])]["condition"] != "healthy"
    ]
    found = {
        0: {"accuracy": mean(row["crop"] == "bean" for row in at_first.values()), "rec_damaged": 1 - mean(healthy)}
    }
    for before, reviews in zip((0, *REVIEWS), REVIEWS, strict=False):
        product.run(
            "score",
            write(
                bench.folder / "beans",
                {f"c{i}/a.jpg": Path(arriving[i]["path"]).read_bytes() for i in range(before, reviews)},
            ),
        )
        for i in range(before, reviews):
            cause = arriving[i]["condition"]
            ledger.answer(user, f"c{i}", "healthy" if cause == "healthy" else "damaged", crop="bean", cause=cause)
        product.run("train", "--from-reviews", "--out", reviews)
        found[reviews] = headlines(product.json("evaluate", bench.table(beans), "--model", reviews)["overall"])
    _plot_cold_start(found)
    return found


def _plot_cold_start(found):
    axes = (figure := Figure((5.5, 3.2), layout="constrained")).subplots()
    for name, label in (("accuracy", "right, abstention counted as wrong"), ("rec_damaged", "Rec-Damaged")):
        axes.plot(list(found), [100 * figures[name] for figures in found.values()], marker="o", label=label)
    axes.set(xlabel="reviews", ylabel="% of iBean's test photos", ylim=(-3, 103), xticks=list(found))
    axes.legend(loc="lower right")
    figure.savefig(ROOT / "docs/cold-start.png", dpi=120)


def training_memory(bench, photos=100_000):
    """On synthetic photos, with the tiny preset for time's sake. Its features are as wide as the fast preset's."""
    folder = bench.folder / "train-many"
    for i in range(photos):
        write(folder, {f"maize/{'healthy' if i % 2 else 'rust'}/{i}.jpg": texture(i, (128, 96))})
    found = cost(bench.product(), "train", folder, "--out", "bundle", "--preset", "tiny", "--epochs", 1)
    shutil.rmtree(folder)
    return found
