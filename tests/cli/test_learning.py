import csv
import sys

import numpy as np

from tests.support.ledger import Ledger
from tests.support.pictures import plot, write
from worker.admin.comparison import why_worse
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


def test_learning_from_reviews_then_shadow_promote_and_rollback(product, tiny, tmp_path):
    ledger = Ledger(product.db, product.settings)
    user, truth = ledger.user("a"), {f"c{i}": "drought" if i % 2 else "healthy" for i in range(100)}

    def review(names, audit_share):
        ledger.policy(audit_share=audit_share, least_audit_share=audit_share, second_opinion_share=0, quiet_days=0)
        product.score(write(tmp_path / "in", {f"{name}/1.jpg": plot(int(name[1:]), truth[name]) for name in names}))
        for name in names:
            ledger.answer(user, name, "healthy" if truth[name] == "healthy" else "damaged")

    review(list(truth)[:70], 1e-9)
    review(list(truth)[70:], 1)
    made = product.json("train", "--from-reviews", "--out", "own", "--preset", "tiny", "--epochs", 1)
    assert sum(made["photos"].values()) == 70 and made["left_out"]["its claim is an audit"]["photos"] == 30

    starter, trial = product.json("status")["model"], product.json("model", "shadow", "own")
    assert (trial["audits"], trial["candidate_figures"]["recall"]) == (30, 1) and trial["candidate_figures"][
        "healthy_passed"
    ] > 0.5
    assert product.count("decisions") == 100
    product.score(write(tmp_path / "in", {"open/1.jpg": plot(500, "drought")}))
    assert product.json("model", "promote", "own", "--rescore")["rescored"] == 1
    (row,) = csv.DictReader(product.run("export", "--claim", "open").splitlines())
    assert (row["model"], row["condition"], product.count("decisions")) == (made["model"], "drought", 102)

    assert "not promoted" in product.refusal("model", "promote", "starter")
    assert "needs --reason" in product.refusal("model", "promote", tiny, "--force")
    product.run("model", "promote", tiny, "--force", "--reason", "a trial")
    assert product.count("activity WHERE detail LIKE '%forced%a trial'") == 1
    assert [product.json("model", "rollback")["active"] for _ in range(2)] == [made["model"], starter]


def test_a_candidate_that_misses_more_damage_is_worse():
    damaged = [True] * 40
    assert "39 of 40" in why_worse(damaged, [True] * 40, [False] + [True] * 39, 0, 0.95)
    assert why_worse(damaged, [True] * 40, [False] + [True] * 39, 0.9, 0.95) is None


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
