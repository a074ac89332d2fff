"""The default bundle, with its real backbone. Drawn photos check the plumbing, and only real ones the answers."""

import csv
import shutil
from collections import Counter

import numpy as np
import pytest

from tests.support.ledger import Ledger
from tests.support.pictures import plot, texture, write
from tests.support.product import TRAPS
from worker.inference.bundle import load_bundle
from worker.inference.sentences import SentenceVectors


@pytest.fixture
def product(product, field):
    return product.configure(default_model="field")


def test_plots_are_ranked_without_a_finding_and_a_late_manifest_gives_their_crop(any_database, field, tmp_path):
    product = any_database
    product.env |= {"PYTHONPATH": TRAPS, "HF_HOME": str(tmp_path / "no-hub")}
    if "CROPCLAIM_DATABASE_URL" not in product.env:
        product.env["TRAP_NETWORK"] = str(tmp_path / "network")
    folder = write(tmp_path / "in", {"dry/1.jpg": plot(1, "drought"), "fine/1.jpg": plot(2), "odd/1.jpg": texture(1)})
    rows = product.score(folder)
    assert rows.pop("odd/1.jpg")["outcome"] == "unrecognised" and not (tmp_path / "network").exists()
    assert {(r["outcome"], r["route"], r["view"], r["model"]) for r in rows.values()} == {
        ("uncertain", "described", "plot", field.name)
    }
    assert float(rows["dry/1.jpg"]["p_damaged"]) > float(rows["fine/1.jpg"]["p_damaged"])
    assert product.sql("SELECT name FROM review_queue JOIN claims ON id = claim_id WHERE name != 'odd' ORDER BY rank")[
        0
    ] == ("dry",)

    for insured, crop in (("Sorgum", rows["dry/1.jpg"]["crop"]), ("Green grams", "green_gram")):
        (manifest := tmp_path / "claims.csv").write_text(f"claim,photo,crop\nA,dry/1.jpg,{insured}\n")
        row = product.score(folder, "--manifest", manifest)["dry/1.jpg"]
        assert (product.summary["scored"], row["crop"], row["flags"]) == (1, crop, "")
    assert product.run("explain", "A", "--replay").count("the same") == 3
    assert product.count("embeddings") == 3
    product.run("erase", "--claim", "A", "--yes")
    assert product.count("embeddings") == 2


def test_a_crop_and_a_cause_are_added_in_words(product, field, tmp_path):
    (file := tmp_path / "ours.toml").write_text(
        '[crops.Teff]\nlooks = "a fine grass"\n[causes.frost]\nplot = "{crop} plants white with frost"\n'
    )
    assert "frost" in product.run("describe", file, "--out", "wider")
    before, after = SentenceVectors.of(field), SentenceVectors.of(load_bundle(product.folder / "wider"))
    assert np.array_equal(after.causes[:-1, :-1], before.causes) and after.causes[-1, -1, 0].any()
    # A sentence about a new crop lies nearest to the same sentence about an old one.
    assert list((after.causes[-1, :-1, 0] @ before.causes[:, :, 0].mean(0).T).argmax(0)[1:]) == list(range(1, 9))

    product.run("model", "promote", "wider")
    (manifest := tmp_path / "claims.csv").write_text("claim,photo,crop\nA,1.jpg,teff\n")
    assert product.score(write(tmp_path / "in", {"1.jpg": plot(1)}), "--manifest", manifest)["1.jpg"]["crop"] == "Teff"
    assert "frost" in product.sql("SELECT conditions FROM decisions")[0][0]
    assert "--model field" in product.refusal("describe", file, "--model", "starter", "--out", "other")


def test_reviews_of_whole_claims_teach_new_heads_from_kept_embeddings(product, field, tmp_path):
    ledger = Ledger(product.db, product.settings)
    ledger.policy(audit_share=1e-9, least_audit_share=1e-9, second_opinion_share=0)
    user, seasons = ledger.user("a"), {f"c{i}": ("healthy", "drought" if i % 2 else "healthy") for i in range(20)}
    files = {f"{c}/{n}.jpg": plot(10 * int(c[1:]) + n, shown) for c in seasons for n, shown in enumerate(seasons[c])}
    product.score(folder := write(tmp_path / "in", files))
    assert "No assessed claim" in product.refusal("train", "--from-reviews", "--out", "own")
    for claim, season in seasons.items():
        ledger.answer(user, claim, "damaged" if "drought" in season else "healthy", crop="Corn")
        if claim == "c2":
            assert "maize has 2 healthy and 1 damaged" in product.refusal("train", "--from-reviews", "--out", "own")
    shutil.rmtree(folder)

    made = product.json("train", "--from-reviews", "--out", "own")
    assert made["classes"] == {"maize/drought": 10, "maize/healthy": 20}
    assert made["left_out"]["it does not seem to show its claim's damage"]["first"] == ["0.jpg"] * 3
    taught = load_bundle(product.folder / "own").tensors()
    assert all(taught[name].tobytes() == values.tobytes() for name, values in field.tensors().items() if name != "seen")

    product.run("model", "promote", "own")
    new = {
        f"{shown}/{i}.jpg": plot(500 + i + len(shown) * 10, shown) for shown in ("healthy", "drought") for i in range(3)
    }
    rows = product.score(write(tmp_path / "new", new))
    assert Counter((r["claim"], r["outcome"], r["condition"]) for r in rows.values()) == {
        ("healthy", "healthy", "healthy"): 3,
        ("drought", "damaged", "drought"): 3,
    }
    product.run("erase", "--claim", "c1", "--yes")
    assert product.json("train", "--from-reviews", "--out", "again")["classes"]["maize/drought"] == 9


def test_real_plots_get_a_score_and_real_leaves_a_diagnosis(product, shared, tmp_path):
    with (shared / "photos.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    chosen = {source: [row for row in rows if row["source"] == source] for source in ("eotg", "ibean", "nonplant")}
    files = {f"{s}/{i}.jpg": (shared / r["path"]).read_bytes() for s in chosen for i, r in enumerate(chosen[s][:23])}
    scored = product.score(write(tmp_path / "in", files))
    found = Counter((row["claim"], row["outcome"], row["view"]) for row in scored.values())
    assert found["eotg", "uncertain", "plot"] >= 18 and found["nonplant", "unrecognised", ""] >= 21
    assert (
        sum(scored[f"ibean/{i}.jpg"]["condition"] == r["condition"] for i, r in enumerate(chosen["ibean"][:23])) >= 20
    )
