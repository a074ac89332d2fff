import csv
import shutil

import pytest

from tests.support.ledger import Ledger
from tests.support.pictures import plot, write
from tests.support.product import Product


@pytest.fixture(scope="module")
def trained(tmp_path_factory, cache):
    """A ledger of 70 reviews and 30 audits, with a bundle `own` that was tuned on it and is in shadow."""
    with Product(tmp_path_factory.mktemp("reviews"), cache) as product:
        ledger = Ledger(product.db, product.settings)
        user = ledger.user("a")
        for numbers, audit_share in ((range(70), 1e-9), (range(70, 100), 1)):
            ledger.policy(audit_share=audit_share, least_audit_share=audit_share, second_opinion_share=0, quiet_days=0)
            photos = {f"c{i}/1.jpg": plot(i, "drought" if i % 2 else "healthy") for i in numbers}
            product.score(write(product.folder / "in", photos))
            for i in numbers:
                ledger.answer(user, f"c{i}", "damaged" if i % 2 else "healthy")
        product.made = product.json("train", "--from-reviews", "--out", "own", "--preset", "tiny", "--epochs", 1)
        product.starter, product.trial = product.json("status")["model"], product.json("model", "shadow", "own")
    return product


@pytest.fixture
def product(product, trained):
    """A copy of that ledger, for tests that change it."""
    shutil.copytree(trained.settings.home, product.settings.home)
    return product


def test_training_on_reviews_leaves_out_the_audits(trained):
    assert (
        sum(trained.made["photos"].values()) == 70 and trained.made["left_out"]["its claim is an audit"]["photos"] == 30
    )


def test_a_bundle_in_shadow_is_measured_on_the_audits_and_decides_nothing(trained, product):
    figures = trained.trial["candidate_figures"]
    assert (trained.trial["audits"], figures["recall"]) == (30, 1) and figures["healthy_passed"] > 0.5
    assert product.count("decisions") == 100


def test_promotion_can_rescore_unsettled_claims(trained, product, tmp_path):
    product.score(write(tmp_path / "new", {"open/1.jpg": plot(500, "drought")}))
    assert product.json("model", "promote", trained.folder / "own", "--rescore")["rescored"] == 1
    (row,) = csv.DictReader(product.run("export", "--claim", "open").splitlines())
    assert (row["model"], row["condition"], product.count("decisions")) == (trained.made["model"], "drought", 102)


def test_a_worse_bundle_needs_force_and_a_reason(trained, product):
    product.run("model", "promote", trained.folder / "own")
    assert "not promoted" in product.refusal("model", "promote", "starter")
    assert "needs --reason" in product.refusal("model", "promote", "starter", "--force")
    product.run("model", "promote", "starter", "--force", "--reason", "a trial")
    assert product.count("activity WHERE detail LIKE '%forced%a trial'") == 1


def test_each_rollback_goes_one_promotion_back(trained, product, tiny):
    for bundle in (trained.folder / "own", tiny):
        product.run("model", "promote", bundle, "--force", "--reason", "a trial")
    assert [product.json("model", "rollback")["active"] for _ in range(2)] == [trained.made["model"], trained.starter]
