"""What a recall floor costs: the frontier of recall against review load, in agronomist-hours."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from schemas.errors import BadInput
from schemas.labels import DAMAGE_CODES, is_healthy, normalise
from schemas.policy import Policy
from worker.calibration import rule
from worker.spreadsheets.cells import is_missing
from worker.spreadsheets.reading import Row, Table, read_table

COLUMNS = {"p_damaged": ["p_damaged"], "damaged": ["damaged"], "damage": ["damage"], "claim": ["claim", "claim_id"]}
YES, NO = {"1", "1_0", "1_00", "yes", "y", "true", "damaged"}, {"0", "0_0", "0_00", "no", "n", "false"}
FLOORS = (0.8, 0.85, 0.9, 0.95, 0.98, 0.99)
# A claim's score, and whether it is damaged; None where nobody has said.
Scored = tuple[float, bool | None]


def read_scores(path: Path, claim_columns: Sequence[str] = ()) -> list[Scored]:
    """Reads a table of scores and labels as claims.

    A claim has its highest score, and is damaged if any of its rows is. Without a claim column each row is one.
    """
    table = read_table(path, {f"claim {name}": [normalise(name)] for name in claim_columns} | COLUMNS)
    label = "damaged" if "damaged" in table.columns else "damage"
    keys = [f"claim {name}" for name in claim_columns] or [field for field in ["claim"] if field in table.columns]
    if missing := [field.removeprefix("claim ") for field in ("p_damaged", label, *keys) if field not in table.columns]:
        wanted = "damaged" if missing[0] == "damage" else missing[0]
        raise BadInput(f"{table.name} has no {wanted} column. It has: {', '.join(table.headers)}.")
    claims: dict[object, Scored] = {}
    for row in table.rows:
        key = tuple(table.get(row, field) for field in keys)
        if not all(key):
            raise table.error(row, "the claim is empty.")
        score, damaged = _score(table, row), _label(table, row, label)
        highest, known = claims.get(key or row.line, (0, False))
        claims[key or row.line] = (max(score, highest), max(known, damaged, key=[False, None, True].index))
    if not claims:
        raise BadInput(f"{table.name} has no rows.")
    return list(claims.values())


def _score(table: Table, row: Row) -> float:
    number, text = table.number(row, "p_damaged"), table.get(row, "p_damaged")
    if number is None or not 0 <= (score := number / 100 if text.endswith("%") else number) <= 1:
        raise table.error(row, f"p_damaged is {text!r}. It must be a probability from 0 to 1.")
    return score


def _label(table: Table, row: Row, field: str) -> bool | None:
    text = table.get(row, field)
    if is_missing(text):
        return None
    if normalise(text) in NO or is_healthy(text):
        return False
    if not text.startswith("-") and normalise(text) in {*YES, *DAMAGE_CODES, *DAMAGE_CODES.values()}:
        return True
    raise table.error(row, f"{table.columns[field]} is {text!r}. Write 1 or 0, yes or no, or a code such as G or DR.")


def plan(claims: Sequence[Scored], policy: Policy, claims_a_week: float, highest_tau: float = 1) -> dict[str, Any]:
    scores = np.array([score for score, _ in claims])
    damaged, unlabelled = ([score for score, label in claims if label is wanted] for wanted in (True, None))
    labelled = [(score, label) for score, label in claims if label is not None]
    known_scores, labels = np.array([score for score, _ in labelled]), np.array([label for _, label in labelled], bool)

    def at(tau: float | None) -> dict[str, Any]:
        load = 1.0 if tau is None else float((scores >= tau).mean())
        reviewed = load + (1 - load) * policy.audit_share
        cleared = tau is not None and load < 1
        return {
            "tau": tau,
            "recall": float((known_scores[labels] >= (tau or 0)).mean()) if damaged else None,
            "expert_load": load,
            "damaged_among_cleared": rule.damaged_among_cleared(known_scores, labels, tau or 0) if cleared else None,
            "hours_a_week": claims_a_week * reviewed * policy.review_minutes / 60,
        }

    def for_floor(floor: float) -> dict[str, Any]:
        certified = rule.certify(damaged, floor, policy.confidence, unlabelled)
        short = max(0, rule.least_trials(floor, 1 - policy.confidence) - len(damaged))
        bound = certified.recall_bound if certified else None
        return {"floor": floor, "recall_bound": bound, "more_damaged_needed": short} | at(
            min(certified.tau, highest_tau) if certified else None
        )

    return for_floor(policy.recall_floor) | {
        "confidence": policy.confidence,
        "claims": len(claims),
        "damaged": len(damaged),
        "unlabelled": len(unlabelled),
        "claims_a_week": claims_a_week,
        "floors": [for_floor(floor) for floor in sorted({*FLOORS, policy.recall_floor})],
        "sweep": [at(step / 20) for step in range(21)] if claims else [],
    }
