from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.amounts import parse_amount


@given(
    st.decimals(0, 10**11, places=2),
    st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    st.sampled_from(["{}", "KES {}", "{} €"]),
)
def test_an_amount_reads_the_same_in_any_country(amount, marks, around):
    written = f"{amount:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_amount(around.format(written)) == amount


@pytest.mark.parametrize(("written", "amount"), [("1,25,000", 125_000), ("KSh. 500/=", 500), ("12,500", 12_500)])
def test_other_spellings(written, amount):
    assert parse_amount(written) == Decimal(amount)


@pytest.mark.parametrize("written", ["12.500", "5k", "-5", "(5)", "1e5", "nan", "1,2,3", ""])
def test_what_is_unclear_is_refused(written):
    with pytest.raises(ValueError, match="Write it as"):
        parse_amount(written)
