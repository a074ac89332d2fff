"""What training and faster runtimes give, on the public photos' test split."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.bench import cost
from tests.support.pictures import texture, write
from worker.images.gpu_jpeg import GpuJpeg
from worker.inference.bundle import STARTER, load_bundle
from worker.inference.cascade import judge
from worker.inference.devices import torch_device
from worker.inference.loading import load_photo
from worker.inference.model import Model

HEADLINES = ("accuracy", "accuracy_without_abstention", "rec_damaged", "rec_healthy", "others_accuracy", "macro_f1")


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
    own, pillow = ([load_photo(files[i], [224], given.get(i)).views for i in reduced] for given in (reduced, {}))
    pairs = zip(judge(model, own), judge(model, pillow), strict=True)
    return {
        "device": device,
        "photos": len(reduced),
        "mean_difference_in_levels": round(float(np.abs(np.array(own, int) - pillow).mean()), 2),
        "changed": sum(one.verdict.outcome != other.verdict.outcome for one, other in pairs),
    }


def new_crop(bench):
    """The fast preset, from the publisher's weights, on all of iBean and on a tenth of it."""
    product, beans, found = bench.product(), [row for row in bench.rows if row["source"] == "ibean"], {}
    for name, rows in (("tenth", beans[::10]), ("whole", beans)):
        found[name] = cost(product, "train", bench.table(rows), "--out", name, "--preset", "fast") | {
            "photos": len(rows)
        }
        found[name] |= headlines(product.json("evaluate", bench.table(beans), "--model", name)["overall"])
    return found


def training_memory(bench, photos=100_000):
    """On synthetic photos, with the tiny preset for time's sake. Its features are as wide as the fast preset's."""
    folder = bench.folder / "train-many"
    for i in range(photos):
        write(folder, {f"maize/{'healthy' if i % 2 else 'rust'}/{i}.jpg": texture(i, (128, 96))})
    found = cost(bench.product(), "train", folder, "--out", "bundle", "--preset", "tiny", "--epochs", 1)
    shutil.rmtree(folder)
    return found
