import pytest

MANIFEST = """claim,season,plot,crop,region,farmer,payee,sum_insured,currency
dry,LR26,P1,Maize,North,F1,+254700000001,1000,KES
weedy,LR26,P2,maize,North,F2,,1000,KES
fine,LR26,P3,maize,North,F3,,1000,KES
"""


@pytest.fixture
def assessed(office):
    """An office with a covered loss, an uncovered one and a healthy claim."""
    office.score({f"{name}/1.jpg": name for name in ("dry", "weedy", "fine")}, MANIFEST)
    office.assess("dry", 30)
    office.assess("weedy", 50, cause="Weed infestation")
    office.answer(office.agronomist, "fine", "healthy")
    return office
