"""The default bundle, as a new user gets it: on photos of fields, and how long it takes to score and to learn."""

from collections import Counter
from random import Random

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.bench import cost, seconds
from benchmarks.scoring import decided_rate
from schemas.tables.ledger import embeddings, photos
from tests.support.ledger import Ledger
from training.evaluation.metrics import share

SOURCES = ("eotg", "growingsoy", "peanut", "sorghumweed", "nonplant")


def plots(bench):
    """Each set is scored without its crop, and again with a manifest that gives it."""
    found = {}
    for source in SOURCES:
        rows = [row for row in bench.rows + bench.field_rows if (row["source"], row["split"]) == (source, "test")]
        product, folder = bench.product(default_model="field"), bench.as_claims(rows)
        manifest = bench.table([{"claim": number, "crop": row["crop"]} for number, row in enumerate(rows)])
        runs = {"alone": product.score(folder), "insured": product.score(folder, "--manifest", manifest)}
        found[source] = {name: _figures(rows, scored) for name, scored in runs.items()}
    return found


def _figures(rows, scored):
    pairs = [(row, scored[f"{number}/photo.jpg"]) for number, row in enumerate(rows)]
    labelled = [(row["condition"] != "healthy", got["p_damaged"]) for row, got in pairs if row["condition"]]
    damaged = [(row, got) for row, got in pairs if row["condition"] not in ("", "healthy")]
    shares = {
        "scored": share(bool(got["crop"]) for _, got in pairs),
        "named": share(got["outcome"] == "damaged" for _, got in pairs),
        "called_healthy": share(got["outcome"] == "healthy" for _, got in pairs),
        "other_crop": share("other_crop" in got["flags"] for row, got in pairs if row["crop"]),
        "plot": share(got["view"] == "plot" for _, got in pairs),
        "crop_right": share(got["crop"] == row["crop"] for row, got in pairs if row["crop"]),
        "damaged_scored_high": share(bool(got["condition"]) for _, got in damaged),
        "cause_right": share(got["condition"] == row["condition"] for row, got in damaged if got["condition"]),
    }
    return {
        name: f"{figure['count']}/{figure['of']} ({figure['interval'][0]:.2f} to {figure['interval'][1]:.2f})"
        for name, figure in shares.items()
        if figure
    } | {"auc": _auc([pair for pair in labelled if pair[1]]), "outcomes": Counter(got["outcome"] for _, got in pairs)}


def _auc(labelled):
    """With a 95% bootstrap interval over photos."""
    if len({damaged for damaged, _ in labelled}) < 2:
        return None
    pairs, draw = np.array(labelled, object).astype(float), np.random.default_rng(0)
    samples = (draw.choice(pairs, len(pairs)) for _ in range(2000))
    spread = [roc_auc_score(*sample.T) for sample in samples if sample[:, 0].std()]
    return [round(float(value), 3) for value in (roc_auc_score(*pairs.T), *np.quantile(spread, [0.025, 0.975]))]


def field_speed(bench):
    mix = sorted(bench.mix.rglob("*.jpg"))
    some, ten = (bench.as_claims([{"path": path} for path in mix[:count]]) for count in (230, 10))
    cold = {"default_model": "field", "cache": bench.folder / "field-cache"}
    return {
        "ten_photos_first_ever": cost(bench.product().configure(**cold), "score", ten),
        "ten_photos": cost(bench.product().configure(**cold), "score", ten),
        "mix": decided_rate(bench.product().configure(**cold), some),
    }


def learning_time(bench):
    """`train` on 100 photos; and from 1,000 reviewed claims of one photo, and of ten, that were scored before."""
    product, beans = bench.product(default_model="field"), [row for row in bench.rows if row["source"] == "ibean"]
    product.run("score", bench.data / "ibean")
    hundred = [{name: row[name] for name in ("path", "crop", "condition")} for row in Random(0).sample(beans, 100)]
    found = {"100_photos_s": seconds(product.run, "train", bench.table(hundred), "--out", "hundred")}
    with product.db.read() as connection:
        kept = {row.key: row for row in connection.execute(embeddings.join(photos).select())}
    for each in (1, 10):
        found[f"1000_claims_of_{each}"] = _from_reviews(bench, [(row, kept[row["path"]]) for row in beans], each)
    return found


def _from_reviews(bench, beans, each):
    """The ledger is filled directly, with the beans' real embeddings. Half of a damaged claim's photos are healthy."""
    product, draw = bench.product(default_model="field"), Random(0)
    ledger, healthy = (
        Ledger(product.db, product.settings),
        [kept for row, kept in beans if row["condition"] == "healthy"],
    )
    ledger.policy(audit_share=1e-9, least_audit_share=1e-9, second_opinion_share=0)
    ledger.complete({f"c{number}": 0.5 for number in range(1000)}, photos=each)
    user, rows = ledger.user("published-labels"), []
    for photo_id, key in ledger.sql("SELECT id, key FROM photos"):
        claim, photo = key.removeprefix("in/c").removesuffix(".jpg").split("/")
        kept = draw.choice(healthy) if int(photo) % 2 else beans[int(claim)][1]
        rows.append({"photo_id": photo_id, "networks": kept.networks, "vector": kept.vector})
    ledger.do(lambda connection: connection.execute(embeddings.insert(), rows))
    for number, (row, _) in enumerate(beans[:1000]):
        cause = row["condition"]
        ledger.answer(user, f"c{number}", "healthy" if cause == "healthy" else "damaged", crop="bean", cause=cause)
    return cost(product, "train", "--from-reviews", "--out", "own")
