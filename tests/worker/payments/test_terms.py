import pytest

from schemas.errors import BadInput
from schemas.payments import CauseMapping
from worker.payments.preview import preview_batch
from worker.payments.terms import change_terms, map_cause


def test_next_seasons_perils_do_not_pay_last_seasons_claims(assessed):
    assessed.policy(uncovered_perils="")
    assessed.score({"next/1.jpg": "dry next"}, "claim,season,sum_insured\nnext,SR26,100\n")
    assessed.assess("next", cause="weeds")
    assessed.score({"weedy/2.jpg": "dry 2"})
    assessed.assess("weedy", cause="weeds")
    assert assessed.pay() == {"dry": 300, "next": 40}


def test_a_seasons_own_terms_apply_to_its_assessed_claims(assessed):
    assessed.do(change_terms, "lr26", {"uncovered_perils": "none", "payout_bands": "20:25%; 50:100%"}, "boss")
    assert assessed.pay() == {"dry": 250, "weedy": 1000}


def test_an_exclusion_that_is_no_peril_is_refused(assessed):
    with pytest.raises(BadInput, match="'drougth' is not a peril"):
        assessed.policy(uncovered_perils="weeds; drougth")


def test_an_unknown_cause_is_held_until_it_is_mapped(office):
    office.score({"a/1.jpg": "dry"})
    office.assess("a", cause="Kiangazi")
    assert (office.pay(), office.do(preview_batch, "boss").unmapped_causes) == ({}, ["Kiangazi"])
    office.do(map_cause, CauseMapping(cause="kiangazi", peril="DR"), "boss")
    assert office.pay() == {"a": None}
