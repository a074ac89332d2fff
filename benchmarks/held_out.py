"""A field bundle that has never seen bean or four of the leaf diseases, in its heads or in its tuned backbone."""

import shutil
from collections import Counter
from dataclasses import replace
from random import Random
from statistics import mean

from benchmarks.accuracy import headlines
from benchmarks.bench import cost
from tests.support.ledger import Ledger
from training.data.examples import DataSet
from training.field import PLOTS, field_data, make_field
from training.presets import FAST, Preset
from training.starter import CROPS
from training.train import Recipe, train
from worker.inference.bundle import load_bundle, save_bundle
from worker.inference.devices import torch_device
from worker.inference.field_bundle import backbone_tensors

LEFT_OUT = {("tomato", "leaf_mold"), ("maize", "gray_leaf_spot"), ("apple", "black_rot"), ("grape", "esca")}
OTHER_CROPS = [crop for crop in CROPS if crop != "bean"]
REVIEWS, DRAWS = (20, 100, 400), 5


def held_out_data(bench):
    examples = field_data(bench.data).examples
    return DataSet([e for e in examples if e.crop != "bean" and (e.crop, e.condition) not in LEFT_OUT])


def tuned_without(bench):
    """Four epochs of the fast preset, where the starter had twenty."""
    if not (out := bench.folder / "tuned-without").exists():
        leaves = DataSet([example for example in held_out_data(bench).examples if example.source != PLOTS])
        train(leaves, out, Recipe(Preset(replace(FAST, epochs=4, views=0)), OTHER_CROPS), torch_device("auto"))
    return out


def field_without(bench):
    if not (out := bench.folder / "field-without").exists():
        tuned, settings = load_bundle(tuned_without(bench)), bench.product().settings
        heads = make_field(tuned, held_out_data(bench), OTHER_CROPS, bench.folder / "heads-without", settings)
        save_bundle(out, heads.manifest, {**heads.tensors(), **backbone_tensors(tuned)})
    return out


def unseen(bench):
    """Outcomes of damaged test photos. `damaged` is always a wrong name."""
    found = {}
    for name, left_out in (
        ("conditions", lambda row: (row["crop"], row["condition"]) in LEFT_OUT),
        ("crop", lambda row: row["crop"] == "bean"),
    ):
        rows = [row for row in bench.rows if left_out(row) and row["condition"] != "healthy" and row["split"] == "test"]
        scored = bench.product().score(bench.as_claims(rows), "--model", field_without(bench))
        got = [scored[f"{number}/photo.jpg"] for number in range(len(rows))]
        found[name] = Counter(photo["outcome"] for photo in got) | Counter(
            f"{row['condition']} named" for row, photo in zip(rows, got, strict=True) if photo["outcome"] == "damaged"
        )
    return found


def cold_start(bench):
    """iBean arrives as claims. Some are reviewed, with the published labels, and the test photos are scored again."""
    beans = [row for row in bench.rows if row["source"] == "ibean"]
    tests = [row for row in beans if row["split"] == "test"]
    arriving = Random(0).sample([row for row in beans if row["split"] == "train"], max(REVIEWS) + 100)
    first, test_folder = bench.product(), bench.as_claims(tests)
    first.run("model", "promote", field_without(bench))
    first.run("policy", "set", "audit_share=1e-9", "least_audit_share=1e-9", "second_opinion_share=0")
    first.run("score", test_folder)
    first.run("score", bench.as_claims(arriving, "c"))

    def after(reviews, draw):
        with bench.product() as product:
            shutil.copytree(first.settings.home, product.settings.home)
            ledger = Ledger(product.db, product.settings)
            user = ledger.user("published-labels")
            for number in Random(draw).sample(range(len(arriving)), reviews):
                cause = arriving[number]["condition"]
                ledger.answer(
                    user, f"c{number}", "healthy" if cause == "healthy" else "damaged", crop="bean", cause=cause
                )
            product.run("train", "--from-reviews", "--out", "own")
            scored = product.score(test_folder, "--model", "own")
        shutil.rmtree(product.folder)
        pairs = [(row["condition"], scored[f"{number}/photo.jpg"]) for number, row in enumerate(tests)]
        right = mean(got["outcome"] in ("healthy", "damaged") and got["condition"] == truth for truth, got in pairs)
        return round(right, 3), round(
            mean(got["outcome"] != "healthy" for truth, got in pairs if truth != "healthy"), 3
        )

    found = {}
    for reviews in REVIEWS:
        right, rec_damaged = zip(*(after(reviews, draw) for draw in range(DRAWS)), strict=True)
        found[reviews] = {"right": round(mean(right), 3), "draws": right, "rec_damaged": round(mean(rec_damaged), 3)}
    return found


def adding(bench):
    """`add-crop` on a bundle with a tuned backbone alone, by AdapterMoE's four steps."""
    product, beans = bench.product(), [row for row in bench.rows if row["source"] == "ibean"]
    old = bench.table([row for row in bench.rows if row["crop"] != "bean" and row["source"] != "eotg"])
    found = cost(product, "add-crop", bench.table(beans), "--model", tuned_without(bench), "--out", "whole")
    for name, bundle in (("old_crops_before", tuned_without(bench)), ("old_crops_after", "whole")):
        found[name] = headlines(product.json("evaluate", old, "--model", bundle)["overall"])
    return found | {"bean": headlines(product.json("evaluate", bench.table(beans), "--model", "whole")["overall"])}
