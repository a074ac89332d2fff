import pytest

from tests.support.pictures import texture, write
from tests.support.servers import eventually

pytestmark = pytest.mark.slow


def test_it_lists_watched_folders_scores_them_and_alerts_about_a_missing_one(product, tmp_path):
    folder, missing = write(tmp_path / "in", {"c/1.jpg": texture(1)}), tmp_path / "gone"
    product.configure(watch=f"{folder},{missing}").workers(1)
    eventually(lambda: product.count("decisions") == product.count("tau_versions") == 1, what="a decision and a tau")
    assert eventually(lambda: product.json("status")["alerts"]) == [
        f"The job list_source {missing} failed: There is no folder or file {missing}."
    ]
