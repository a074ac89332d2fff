import sys

import numpy as np

from tests.support.pictures import plot, write
from worker.inference.bundle import STARTER, load_bundle


def test_evaluate_uses_only_unseen_photos_and_writes_one_page(product, tiny, training_table):
    figures = product.json("evaluate", training_table, "--model", tiny, "--studies", "--out", "report.html")
    assert figures["overall"]["photos"] == load_bundle(tiny).manifest.training["photos"]["test"]
    assert figures["sources"]["synthetic"]["accuracy"]["value"] > 0.6
    assert set(figures["studies"]) == {"stress", "gates", "msp", "temperature"}
    loads = [point["expert_load"]["value"] for point in figures["tau_sweep"]]
    assert loads == sorted(loads, reverse=True)
    page = (product.folder / "report.html").read_text()
    assert page.count('src="data:image') == page.count("src=") > 5
    assert "already exists" in product.refusal("train", training_table, "--out", tiny)


def test_add_crop_leaves_old_adapters_bit_for_bit(product, tmp_path):
    kinds = ("healthy", "drought")
    folder = write(
        tmp_path / "sorghum",
        {f"{kind}/{i}.jpg": plot(100 * n + i, kind) for n, kind in enumerate(kinds) for i in range(30)},
    )
    made = product.json("add-crop", folder, "--model", STARTER, "--out", "wider")
    assert made["crops"]["sorghum"] == sorted(kinds) and made["metrics"]["val"]["accuracy_without_abstention"] > 0.8
    before, after = load_bundle(STARTER).tensors(), load_bundle(product.folder / "wider").tensors()
    kept = [name for name in before if name.startswith(("encoder.", "head.adapters."))]
    assert len(kept) > 100 and all(np.array_equal(before[name], after[name]) for name in kept)
    assert "already covers sorghum" in product.refusal("add-crop", folder, "--model", "wider", "--out", "again")


def test_compare_trains_end_to_end_and_on_cached_features(product, training_table):
    options = (
        "--systems",
        "adapter-moe,soft-moe,simple-cnn",
        "--backbone",
        "test_resnet",
        "--size",
        32,
        "--epochs",
        1,
        "--seeds",
        2,
    )
    offline = "from training import weights; weights.pretrained = lambda backbone, _: weights.Encoder(backbone)"
    code = f"{offline}; from cropclaim.cli import main; main()"
    product.command = lambda *arguments: [sys.executable, "-c", code, *map(str, arguments)]
    figures = product.json("compare", training_table, *options, "--out", "compared.html")
    assert list(figures["systems"]) == ["adapter-moe", "soft-moe", "simple-cnn"] and len(figures["mcnemar"]) == 3
    for name, system in figures["systems"].items():
        low, high = system["intervals"]["accuracy"]
        assert low <= system["accuracy"] <= high and (system["max_gate"] is not None) == (name == "soft-moe")
    assert "McNemar" in (product.folder / "compared.html").read_text()


def test_heads_keep_what_earlier_runs_taught_and_refuse_what_cannot_be_learnt(product, tmp_path):
    def photos(crop, kinds, first):
        files = {
            f"{kind}/{i}.jpg": plot(first + 100 * n + i, kind, crop) for n, kind in enumerate(kinds) for i in range(20)
        }
        return write(tmp_path / f"{crop}-{first}", files)

    maize, bean = photos("maize", ("healthy", "drought"), 0), photos("bean", ("healthy", "weeds"), 1000)
    first = product.json("train", maize, "--crops", "Corn", "--out", "first")
    assert first["photos"] == {"train": 34, "test": 6} and first["crops"] == {"maize": ["drought", "healthy"]}
    product.run("model", "promote", "first")
    assert list(product.json("train", bean, "--crops", "bean", "--out", "second")["crops"]) == ["bean", "maize"]
    figures = product.json("evaluate", maize, "--crop", "maize", "--model", "second", "--studies")["overall"]
    assert figures["photos"] == 6 and figures["accuracy"]["count"] >= 5

    one_kind = photos("bean", ("drought",), 2000)
    assert "teff has 0 healthy" in product.refusal("add-crop", one_kind, "--crops", "teff", "--out", "third")
    assert "tune a backbone" in product.refusal("train", maize, "--preset", "heads", "--epochs", 1, "--out", "third")
    assert "heads preset" in product.refusal("train", maize, "--preset", "tiny", "--model", "first", "--out", "third")
    assert not (product.folder / "third").exists()
