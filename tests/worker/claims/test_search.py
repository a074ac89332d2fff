import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.payments import Correction
from schemas.searching import search_forms, search_text
from worker.claims.corrections import correct_claim
from worker.db.paging import Paging
from worker.review.claim_list import ClaimFilters, claim_lines


@pytest.fixture
def found(ledger):
    ledger.manifest(
        "claim,farmer_name,phone,plot\n00417,Zoé Ng'ang'a,0711 034 567,\n"
        "CLM-004170,Øystein Łukasz,,P_1\n58,Мария,,100%\n"
    )
    user = ledger.user("a")
    return lambda text: [line.claim.name for line in ledger.do(claim_lines, user, ClaimFilters(q=text), Paging())]


def test_a_claim_is_found_by_part_of_any_name_and_a_whole_name_comes_first(found):
    expected = {
        "417": ["00417", "CLM-004170"],
        "clm-4170": ["CLM-004170"],
        "0058": ["58"],
        "NGANGA zoe": ["00417"],
        "oystein luk": ["CLM-004170"],
        "мари": ["58"],
        "0711034567": ["00417"],
        "#3": ["58"],
        "%": [],
        "_": [],
        "zoe lukasz": [],
    }
    assert {text: found(text) for text in expected} == expected


def test_a_correction_is_searched(ledger, found):
    ledger.do(correct_claim, 1, Correction(farmer_name="Amina", farmer="F1"), "test")
    assert (found("amin"), found("zoe")) == (["00417"], [])


@given(st.text("abcXYZéüñ0012 -'", min_size=1), st.data())
def test_any_part_of_a_name_finds_it_however_it_is_typed(name, data):
    start = data.draw(st.integers(0, len(name) - 1))
    part = unicodedata.normalize("NFD", name[start : data.draw(st.integers(start + 1, len(name)))]).swapcase()
    assert all(form in search_text([name]) for form in search_forms(part)[:1])
