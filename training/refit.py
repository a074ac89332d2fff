"""What the scheduled refit runs: `train --from-reviews` on the active bundle."""

import tempfile
from pathlib import Path

from schemas.settings import Settings
from training.data.examples import DataSet
from training.heads.programme import fit_programme
from worker.db.database import open_database
from worker.policy import registry
from worker.scoring.pools.processes import end_with_parent


def fit_candidate(settings: Settings) -> str:
    """Fits heads on the reviews, registers the bundle, and returns its name."""
    end_with_parent()
    db = open_database(settings)
    parent = registry.fetch(db, settings, registry.active_bundle(db, settings))
    settings.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.cache) as scratch:
        return registry.register(
            db, settings, fit_programme(parent, settings, DataSet([]), Path(scratch, "bundle"), reviews_in=db)
        )
