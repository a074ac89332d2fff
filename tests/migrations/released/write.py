"""Writes the files beside this one. Run it from a checkout of commit 263b29a: python write.py OUT"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from worker.store.database import SQLITE_FILE

from cropclaim.demo.season import draw_training_set
from schemas.bundle import Backbone
from tests.support import servers
from tests.support.ledger import DARK, STRANGE, Ledger
from tests.support.pictures import plot, write
from tests.support.product import Product
from training import weights
from training.data.layouts import read_data
from training.presets import FAST, Preset
from training.train import Recipe, train


def write_bundle(out, product):
    """Its backbone is tiny and starts from random weights, to keep the file small."""
    weights.pretrained = lambda backbone, _: weights.Encoder(backbone)
    tuning = replace(FAST, backbone=Backbone(architecture="test_resnet", size=64), epochs=12, frozen=0, sizes=())
    data = read_data(draw_training_set(product.folder / "drawn", each=24))
    train(data, out / "bundle", Recipe(Preset(tuning)), torch.device("cpu"))
    kinds = ("healthy", "drought", "weeds")
    write(out / "photos", {f"{kind}.jpg": plot(seed, kind) for seed, kind in enumerate(kinds)})
    rows = product.configure(runtime="float32").score(out / "photos", "--model", out / "bundle")
    columns = ("model", "outcome", "crop", "condition", "p_damaged")
    scores = {photo: {name: row[name] for name in columns} for photo, row in rows.items()}
    (out / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")


def fill_ledger(product):
    ledger = Ledger(product.db, product.settings)
    ledger.policy(audit_share=1e-9, least_audit_share=1e-9, second_opinion_share=0)
    ledger.complete({"paid": 0.9, "queued": 0.8, "fine": 0.01, "dark": DARK, "strange": STRANGE})
    user = ledger.user("reviewer")
    ledger.answer(user, "paid", "damaged", extent=40)
    ledger.answer(user, "fine", "healthy")
    product.run("pay", "batch.csv")
    return {rows: product.run("export", "--rows", rows) for rows in ("photos", "claims")}


def double_claims(product):
    """Pays three claims, and then has a manifest or a moved folder make each of them again."""
    ledger, folder = Ledger(product.db, product.settings), product.folder / "in"
    ledger.policy(audit_share=1e-9, least_audit_share=1e-9, second_opinion_share=0)
    user = ledger.user("reviewer")

    def assess_all():
        for (name,) in ledger.sql("SELECT name FROM claims WHERE status = 'in_review' ORDER BY id"):
            ledger.answer(user, name, "damaged", extent=40)

    names = ("late", "season", "moved", "once")
    write(folder, {f"{name}/1.jpg": plot(seed, "drought") for seed, name in enumerate(names)})
    (product.folder / "first.csv").write_text("claim,photo\nseason,season/1.jpg\n")
    (product.folder / "later.csv").write_text("claim,season,photo\nseason,LR26,season/1.jpg\nC-1,LR26,late/1.jpg\n")
    product.score(folder, "--manifest", "first.csv")
    assess_all()
    product.run("pay", "1.csv")
    (folder / "moved").rename(folder / "renamed")
    product.score(folder, "--manifest", "later.csv")
    assess_all()
    return {}


def save(path, script, exports):
    path.write_bytes(gzip.compress(json.dumps({"script": script, "exports": exports}).encode()))


def write_ledgers(out, scratch, prefix, fill):
    with Product(scratch / f"{prefix}sqlite", scratch / "cache") as product:
        exports = fill(product)
        script = "\n".join(sqlite3.connect(product.settings.home / SQLITE_FILE).iterdump())
        save(out / f"{prefix}sqlite.json.gz", script, exports)
    with servers.Postgres() as postgres, Product(scratch / f"{prefix}postgres", scratch / "cache") as product:
        exports = fill(product.configure(database_url=(url := postgres.new_database())))
        dump = subprocess.check_output([servers.program("pg_dump"), "--inserts", "--no-owner", url], text=True)
        # These lines are for psql, or for newer servers than the tests may meet.
        lines = (line for line in dump.splitlines() if not line.startswith(("\\", "SET transaction_timeout")))
        save(out / f"{prefix}postgres.json.gz", "\n".join(lines), exports)


if __name__ == "__main__":
    out = Path(sys.argv[1]).resolve()
    os.environ["LOGNAME"] = "operator"
    scratch = Path(tempfile.mkdtemp(prefix="cropclaim-"))
    write_bundle(out, Product(scratch / "scoring", scratch / "cache"))
    write_ledgers(out, scratch, "", fill_ledger)
    write_ledgers(out, scratch, "doubled-", double_claims)
    shutil.rmtree(scratch)
