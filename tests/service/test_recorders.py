import pytest
import sqlalchemy as sa

from schemas.errors import Unavailable
from tests.support.pictures import texture, write
from worker.scoring.scorer import Scorer


def test_killing_the_recorders_loses_no_photo_and_blames_none(product, tmp_path, monkeypatch):
    monkeypatch.setattr("worker.scoring.scorer.threadpool_limits", lambda _: None)
    files = {f"c{i}/a.jpg": texture(i) for i in range(24)} | {"copy/a.jpg": texture(0)}
    product.configure(recorders=2, batch_size=4).run("import", write(tmp_path / "in", files))
    with Scorer(product.db, product.settings) as scorer:
        for process in scorer.recorders.worker._processes.values():
            process.kill()
        with pytest.raises(Unavailable, match="stay queued"):
            scorer.drain(sa.true())
        assert product.count("photos WHERE attempts > 0 OR leased_by IS NOT NULL") == 0
        assert scorer.drain(sa.true()) == product.count("decisions") == 25
    assert product.count("claims WHERE flags = 'reused'") == 2
