from worker.review.listing import changes


def test_the_feed_gives_each_changed_claim_once_across_pages(ledger):
    user = ledger.user("a")
    ledger.add({f"{name}/1.jpg": 0.9 for name in "abcd"})
    cursor = int(changes(ledger.db, 0, 100).cursor)
    for name in "abc":
        ledger.answer(user, name, "healthy")
    first = changes(ledger.db, cursor, 2)
    rest = changes(ledger.db, int(first.cursor), 2)
    assert sorted(claim.name for claim in first.items + rest.items) == list("abc")
    assert changes(ledger.db, int(rest.cursor), 2).items == []
