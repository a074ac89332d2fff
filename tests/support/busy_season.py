"""A synthetic season with something on every page of the desk."""

import io
from datetime import date, timedelta

import sqlalchemy as sa

from schemas.labels import StorageState
from schemas.payments import Correction, NewPaymentDecision
from schemas.tables.ledger import photos
from tests.support.ledger import DARK
from worker.auth.credentials import issue_token, sign_in
from worker.calibration.versions import set_ceiling
from worker.claims.corrections import correct_claim
from worker.intake.importing import Sender
from worker.intake.uploads import Instructions, receive_upload
from worker.payments.decisions import decide_payment
from worker.payments.terms import change_terms
from worker.reports.greenness import update_medians
from worker.review.appealing import appeal

LONG_NAME = "KE-NYANDARUA-OLKALOU-2026-LONGRAINS-COOPERATIVE-000417"
DRYING = ["healthy", "healthy", "healthy", "drought", "drought", "drought"]


def fill_with_a_season(desk):
    """Returns the address of each page, and of each kind of claim."""
    today = date.today()
    insured = {"season": "Long rains", "region": "Nyandarua", "sum_insured": 125000, "currency": "KES", "weekly": True}
    insured |= {"farmer_name": "Wanjirũ Ndũng'ũ", "payee": "+254 700 000 000", "submitter": "agent-1"}
    running = insured | {"season": "Short rains", "complete": "no", "season_start": today - timedelta(weeks=6)}
    running["season_end"] = today + timedelta(weeks=5)
    desk.certify(desk.people["two"])
    # Those photos have no bytes, so no page may ask for them.
    desk.do(sa.Connection.execute, photos.update().values(presence=StorageState.REMOVED))
    desk.arrive({"Reported": DRYING}, loss_reported=today - timedelta(days=5), plot="P-17", **running)
    desk.arrive({"Watched": DRYING, "Green": ["healthy"] * 6, "Dim": [*["healthy"] * 5, DARK]}, **running)
    names = ("Disputed", "Appealed", "Topped-up", "Overpaid", "Held", "Unmapped", "Due", "Weedy", LONG_NAME)
    desk.arrive(dict.fromkeys(names, DRYING[2:5]), **insured)
    desk.arrive({"Audited": DRYING[2:4]}, audit=True, **insured)
    desk.do(change_terms, "Long rains", {"payout_bands": "20:25, 50:60, 80:100"}, "boss")
    _assess_and_pay(desk)

    desk.policy(review_days=5, recall_floor=0.9)
    set_ceiling(desk.db, 0.3, "boss", "A dry spell is on its way")
    desk.do(issue_token, "auditor", "The finance system", "admin")
    sign_in(desk.db, "two", "a wrong password", "127.0.0.1")
    manifest = b"claim,photo\nSent,a.jpg\nSent,lost.jpg\n"
    files = {"a.jpg": desk.picture(), "m.csv": manifest, "cut.zip": b"PK", "notes.txt": b"-"}
    receive_upload(
        desk.db, desk.settings, [(n, io.BytesIO(data)) for n, data in files.items()], Instructions(), Sender("one")
    )
    desk.score_waiting()
    update_medians(desk.db)
    return [
        *("/", "/queue", "/claims", "/claims?q=ndungu", "/upload", "/uploads/1", "/retakes", "/watch", "/enrol"),
        *(f"/payments?show={name}" for name in ("due", "held", "changed", "batches")),
        *("/payments/1", "/report", "/terms", "/tau", "/tau/cost", "/model", "/agreement", "/dashboard"),
        *("/policy", "/activity", "/users", "/account", "/nowhere", desk.page_of("Due") + "/correct"),
        *map(desk.page_of, ("Reported", "Disputed", "Appealed", "Audited", "Overpaid", LONG_NAME)),
    ]


def _assess_and_pay(desk):
    one = desk.people["one"]
    for name in ("Topped-up", "Overpaid"):
        desk.says("one", name, "damaged", extent=55, stage="flowering")
    desk.pay("boss")
    for name, extent in (("Topped-up", 85), ("Overpaid", 25)):
        desk.do(appeal, one, desk.claim(name).id, "The whole field failed.")
        desk.says("two", name, "damaged", extent=extent)
        desk.says("boss", name, "damaged", extent=extent)
    for name, cause in (("Held", "hail"), ("Unmapped", "kiangazi"), ("Due", "drought"), ("Weedy", "weeds")):
        desk.says("one", name, "damaged", cause=cause, extent=40)
    held = NewPaymentDecision(decision="hold", reason="The premium has not arrived.")
    desk.do(decide_payment, desk.claim("Held").id, held, "boss")
    desk.do(correct_claim, desk.claim("Due").id, Correction(payee="+254 711 000 000"), "boss")
    for name in ("Disputed", "Appealed"):
        desk.says("one", name, "healthy", note="The yellowing is the crop ripening.")
        desk.do(appeal, one, desk.claim(name).id, "There has been no rain since the tassels came.")
    (photo,) = desk.sql(f"SELECT max(id) FROM photos WHERE claim_id = {desk.claim('Disputed').id}")[0]
    marks = {photo: {"finding": "damaged", "cause": "drought", "extent": 70}}
    desk.says("two", "Disputed", "damaged", extent=60, stage="flowering", photos=marks, note="The leaves are rolled.")
