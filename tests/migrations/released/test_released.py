"""What commit 263b29a stored, in schema 0002 and bundle format 2, still opens whole. write.py made the files."""

import csv
import gzip
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest
from fastapi.testclient import TestClient

from cropclaim.web.app import create_app
from schemas.labels import Role
from schemas.review import NewAssessment
from tests.support.ledger import Ledger
from worker.auth.credentials import issue_token
from worker.claims.queries import load_claim
from worker.claims.search import claim_named
from worker.db.database import SQLITE_FILE
from worker.review.assessing import assess

HERE = Path(__file__).parent

pytestmark = pytest.mark.slow


def restore(product, prefix=""):
    url = product.env.get("CROPCLAIM_DATABASE_URL")
    saved = json.loads(gzip.decompress((HERE / f"{prefix}{'postgres' if url else 'sqlite'}.json.gz").read_bytes()))
    if url:
        with closing(psycopg2.connect(url)) as connection, connection:
            connection.cursor().execute(saved["script"])
    else:
        product.settings.home.mkdir()
        with closing(sqlite3.connect(product.settings.home / SQLITE_FILE)) as connection:
            connection.executescript(saved["script"])
    return {rows: list(csv.DictReader(text.splitlines())) for rows, text in saved["exports"].items()}


def test_a_released_ledger_keeps_its_rows_and_its_active_bundle(any_database):
    product = any_database.configure(default_model="field")
    exported = restore(product)
    for rows, before in exported.items():
        now = csv.DictReader(product.run("export", "--rows", rows).splitlines())
        assert len(before) >= 5 and [{name: row[name] for name in before[0]} for row in now] == before
    assert [bundle["name"] for bundle in product.json("model", "list")] == [exported["photos"][0]["model"]]

    ledger = Ledger(product.db, product.settings)
    ledger.answer(ledger.user("another"), "queued", "damaged")
    product.run("pay", "batch.csv")
    assert [row["claim"] for row in csv.DictReader((product.folder / "batch.csv").read_text().splitlines())] == [
        "queued"
    ]


def test_a_released_payment_is_topped_up_and_not_repeated(any_database):
    restore(any_database)
    any_database.run("claim", "correct", "paid", "sum_insured=1000")
    assert any_database.json("pay", "--dry-run")["claims"] == 0
    ledger = Ledger(any_database.db, any_database.settings)
    ledger.add({"paid/2.jpg": 0.9})
    ledger.answer(ledger.user("another"), "paid", "damaged", extent=70)
    assert ledger.pay() == {"paid": 300}


def test_claims_that_a_release_had_doubled_are_held(any_database):
    restore(any_database, "doubled-")
    preview = any_database.json("pay", "--dry-run")
    assert preview["claims"] == 0
    assert sorted(one["claim"] for one in preview["held"]) == ["C-1", "late", "moved", "renamed", "season", "season"]
    for one in preview["held"][3:]:
        other = re.search(r"#\d+", one["why_unpaid"])[0]
        any_database.run("claim", "merge", f"#{one['claim_id']}", other)
    ledger = Ledger(any_database.db, any_database.settings)
    user = ledger.user("another")
    for (name,) in ledger.sql("SELECT name FROM claims WHERE status = 'in_review'"):
        ledger.do(assess, user, claim := ledger.do(claim_named, name), damaged(ledger.do(load_claim, claim)))
    assert ledger.sql("SELECT payment, count(*) FROM claims WHERE merged_into IS NULL GROUP BY 1") == [("paid", 4)]


def damaged(claim):
    return NewAssessment(evidence=claim.evidence, finding="damaged", cause="drought", extent=40)


def test_a_released_bundle_keeps_its_name_and_its_answers(product):
    assert json.loads((HERE / "bundle/manifest.json").read_text())["format"] == 2
    rows = product.configure(runtime="float32").score(HERE / "photos", "--model", HERE / "bundle")
    for photo, before in json.loads((HERE / "scores.json").read_text()).items():
        assert float(rows[photo]["p_damaged"]) == pytest.approx(float(before.pop("p_damaged")), abs=1e-3)
        assert {name: rows[photo][name] for name in before} == before


def test_a_released_bundle_can_be_taught_more(product, training_table):
    made = product.json("train", training_table, "--model", HERE / "bundle", "--out", "taught")
    assert set(made["crops"]) == {"bean", "maize"} and made["metrics"]["val"]["accuracy_without_abstention"] > 0.7


def test_a_released_ledgers_claims_are_found_its_log_is_read_and_its_tokens_get_a_year(any_database):
    restore(any_database)
    ledger = Ledger(any_database.db, any_database.settings)
    token = ledger.do(issue_token, ledger.user("reader", Role.AUDITOR).name, "", "test")[1]
    client = TestClient(create_app(ledger.db, ledger.settings), headers={"Authorization": f"Bearer {token}"})
    assert [claim["name"] for claim in client.get("/api/claims?q=UEUE").json()["items"]] == ["queued"]
    assert all(
        client.get(path).status_code == 200 for path in ("/activity", "/claims", "/tau", "/payments/1", "/claims/1")
    )
    assert ledger.sql("SELECT id FROM credentials WHERE expires_at IS NULL") == []
