import numpy as np
import pytest
import sqlalchemy as sa

from schemas.tables.ledger import photos
from worker.images.greenness import greenness
from worker.reports.greenness import update_medians
from worker.review.viewing import view_claim


def test_greenness_leaves_out_the_sky_and_the_light():
    pixels = np.zeros((90, 90, 3), np.uint8)
    pixels[:30], pixels[30:] = (100, 150, 250), (50, 100, 50)
    assert greenness(pixels) == greenness(pixels // 2) == 0.5


def test_a_plots_curve_stands_beside_the_median_of_its_crop_and_region(ledger):
    ledger.manifest("claim,crop,region\na,maize,North\nb,Corn,north\nc,maize,North\nd,maize,South\n")
    ledger.add({f"{name}/1.jpg": 0.01 for name in "abcd"})
    ledger.do(sa.Connection.execute, photos.update().values(greenness=photos.c.claim_id / 10))
    assert (update_medians(ledger.db), update_medians(ledger.db)) == (2, 0)
    (week,) = view_claim(ledger.db, ledger.user("a"), 1).greenness
    assert (week.plot, week.median) == pytest.approx((0.1, 0.2))
