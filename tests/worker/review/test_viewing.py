from schemas.labels import Role
from worker.review.viewing import view_claim


def test_someone_who_saw_the_models_answer_cannot_give_the_audit(ledger, later):
    from worker.claims.refresh import refresh_due

    a, b = ledger.user("a"), ledger.user("b")
    ledger.policy(audit_share=1)
    ledger.add({"c/1.jpg": 0.9})
    assert view_claim(ledger.db, a, ledger.next(a)).suggestion.cause == "drought"
    assert not ledger.answer(a, "c", "damaged").blind
    later(days=15)
    refresh_due(ledger.db)
    assert ledger.status("c")[0] == "assessed" and ledger.next(a) is None
    hidden = view_claim(ledger.db, b, ledger.next(b))
    assert hidden.blind and hidden.history and "drought" not in hidden.model_dump_json()
    assert (hidden.suggestion, hidden.assessment, hidden.score, hidden.payment) == (None, None, None, None)
    assert "drought" in view_claim(ledger.db, ledger.user("c", Role.AUDITOR), hidden.id).model_dump_json()
    assert ledger.answer(b, "c", "damaged").blind
