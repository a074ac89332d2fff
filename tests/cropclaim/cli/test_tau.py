import pytest


@pytest.fixture
def scores(tmp_path):
    rows = [f"c{i};{i / 200};{'DR' if i > 100 else 'G'}\nc{i};0;G".replace(".", ",") for i in range(1, 201)]
    (table := tmp_path / "scores.csv").write_text("\n".join(["Claim;P_Damaged;Damage", *rows]))
    return table


def test_plan_certifies_a_file_of_scores(product, scores):
    plan = product.json("tau", "plan", scores)
    assert (plan["claims"], plan["damaged"], plan["tau"], plan["expert_load"]) == (200, 100, 0.51, 0.495)
    assert plan["recall_bound"] > 0.95 and len(plan["sweep"]) == 21


def test_plan_says_what_a_higher_floor_lacks(product, scores):
    shown = product.run("tau", "plan", scores, "--floor", "0.99")
    assert "it needs 199 more" in shown and "review load" in shown


def test_plan_names_the_line_of_a_bad_label(product, scores):
    scores.write_text("p_damaged,damaged\n0.5,maybe\n")
    assert "line 2" in product.refusal("tau", "plan", scores)


def test_set_only_tightens_and_can_be_rolled_back(product):
    assert "only be made stricter" in product.refusal("tau", "set", "0.99")
    assert "at most 0.01" in product.run("tau", "set", "0.01")
    assert product.json("tau", "rollback")["version"]["ceiling"] is None
