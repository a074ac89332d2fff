from datetime import timedelta

from worker import clock
from worker.reports.rows import Filters, claim_rows
from worker.reports.season import season_report

MANIFEST = "claim,season,crop,region,sum_insured\na,LR26,Maize,North,1000\nb,lr26,corn,north,500\nc,SR26,bean,North,1\n"


def assess_two(office):
    office.score({"a/1.jpg": "dry a", "b/1.jpg": "dry b"}, MANIFEST)
    more = {"other_causes": [{"cause": "WD", "extent": 20}], "photos": {1: {"finding": "retake"}}, "crop": "sorghum"}
    office.assess("a", 30, loss_date=clock.now().date() - timedelta(days=9), **more)
    office.pay()
    office.assess("b", 10)


def test_a_season_adds_up_by_crop_and_region(office):
    assess_two(office)
    (row,) = office.do(season_report, "Lr26")
    assert (row.crop, row.plots, row.losses) == ("maize", 2, {"drought": 2, "weeds": 1})
    assert (row.owed, row.paid, row.due, row.days_to_payment) == (350, 300, 50, 9)


def test_the_export_has_the_account_and_all_of_the_assessment(office):
    assess_two(office)
    row = office.do(lambda connection: next(claim_rows(connection, Filters(claim="a"))[1]))
    assert (row["assessed_crop"], row["other_causes"], row["photo_marks"]) == ("sorghum", "WD 20%", "1.jpg: retake")
    assert (row["payment"], row["entitlement"], row["paid"], row["payment_batch"]) == ("paid", 300, 300, 1)
