from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.pictures import texture, write
from worker.inference.loading import load_photo
from worker.inference.model import Model
from worker.intake.listing import list_source
from worker.scoring.scorer import Scorer
from worker.storage.sources import parse_source


@pytest.fixture
def scorer_of(monkeypatch, tmp_path):
    """Enters six claims of a photo each, or those of `source`, and gives a scorer in this process."""
    monkeypatch.setattr("worker.scoring.scorer.threadpool_limits", lambda _: None)

    def start(product, source=None):
        source = source or write(tmp_path / "in", {f"c{i}/a.jpg": texture(i) for i in range(6)})
        list_source(product.db, product.settings, parse_source(str(source)))
        return scorers.enter_context(Scorer(product.db, product.settings))

    with ExitStack() as scorers:
        yield start


@pytest.fixture
def break_inference(monkeypatch):
    """Makes the model fail on the photo of claim c3, or on every photo."""
    real = Model.run

    def plant(always=False):
        def run(model, photos, *rest):
            poison = load_photo(texture(3), model.manifest.sizes).views[0]
            if always or any(np.array_equal(views[0], poison) for views in photos):
                raise RuntimeError("planted")
            return real(model, photos, *rest)

        monkeypatch.setattr(Model, "run", run)

    return plant
