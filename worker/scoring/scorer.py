"""Lease, score, commit: the one loop behind both the embedded run and Celery workers."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

from threadpoolctl import threadpool_limits

from schemas.errors import CropclaimError, Unavailable
from schemas.settings import Settings
from worker.cores import usable_cores
from worker.db.database import Database
from worker.inference.cascade import Judgement
from worker.inference.loading import LoadedPhoto
from worker.inference.model import Model
from worker.inference.runtimes import require_networks
from worker.policy import registry
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules
from worker.scoring.commit import Results, Scored
from worker.scoring.pools.decoders import Decoders, Pending
from worker.scoring.pools.processes import BatchFailed
from worker.scoring.queue import leases
from worker.scoring.queue.heartbeat import Heartbeat, free_dead_leases
from worker.scoring.queue.leases import QueuedPhoto
from worker.scoring.queue.quarantine import MOST_ATTEMPTS, quarantine
from worker.scoring.stored import judge_stored
from worker.storage.base import Gone

log = logging.getLogger(__name__)

CPU_BATCH, GPU_BATCH = 96, 384
# A CPU takes seconds over this many with a language backbone, and a new upload waits for the batches in hand.
CPU_LANGUAGE_BATCH = 16
BATCHES_IN_FLIGHT = 2
CORES_A_COMMITTER = 4
# Each holds database connections.
MOST_COMMITTERS = 8


@dataclass(frozen=True)
class Batch:
    photos: list[QueuedPhoto]
    model: Model
    rules: ActiveRules
    pending: Pending


class Scorer:
    """One worker's models, helper processes and heartbeat. It is a context manager, for one thread at a time."""

    def __init__(
        self, db: Database, settings: Settings, bundle: str | None = None, takes_messages: bool = False
    ) -> None:
        """Loads `bundle`, or the active one, before any photo is leased."""
        require_networks()
        self.db, self.settings = db, settings
        with ExitStack() as helpers:
            self.decoders = helpers.enter_context(closing(Decoders(settings)))
            self.model = lru_cache(maxsize=3)(lambda name: Model(registry.fetch(db, settings, name), settings))
            first = self.model(bundle or registry.active_bundle(db, settings))
            runtime = first.runtime
            # Imported here so that the decoders start while faiss loads.
            from worker.scoring.pools.commit_pool import CommitPool

            usual = min(MOST_COMMITTERS, max(2, usable_cores() // CORES_A_COMMITTER)) if runtime.on_gpu else 0
            size = usual if settings.recorders is None else settings.recorders
            self.commits = helpers.enter_context(closing(CommitPool(db, settings, size)))
            if not runtime.name.startswith("torch-cpu"):
                # Idle BLAS and OpenMP threads spin, on cores that the decoders need.
                threadpool_limits(1)
            self.batch_size = self._batch_size(first)
            self.heartbeat = Heartbeat(db, runtime.name, takes_messages)
            helpers.enter_context(self.heartbeat.running(settings.lease_seconds))
            self.helpers = helpers.pop_all()
        self.in_flight: deque[Batch] = deque()
        self.freed_at = 0.0
        # Why the last drain stopped early, if a store could not be reached.
        self.outage: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.helpers.close()

    def drain(
        self,
        scope: leases.Scope,
        should_stop: Callable[[], bool] = lambda: False,
        on_batch: Callable[[int], None] = lambda photos: None,
    ) -> int:
        """Scores until nothing in `scope` can be leased, a store is out, or `should_stop`. Returns the count."""
        done, self.outage = 0, None
        # An earlier drain may have lost the database while it held leases.
        self._release(blameless=True)
        try:
            while True:
                self.heartbeat.busy_since = time.monotonic()
                try:
                    count = 0 if should_stop() or self.outage else self._fill(scope)
                    if self.in_flight:
                        self._finish(self.in_flight.popleft())
                    elif not self.commits.pending and not count:
                        return done
                    count += self.commits.collect(everything=not self.in_flight)
                except BatchFailed as failure:
                    log.warning("%s Its photos will be tried one by one.", failure, exc_info=failure.__cause__)
                    count = self._release(blameless=False)
                on_batch(count)
                done += count
        except BaseException:
            with suppress(Unavailable):
                self._release(blameless=True)
            raise
        finally:
            self.heartbeat.busy_since = None

    def _batch_size(self, model: Model) -> int:
        on_cpu = CPU_LANGUAGE_BATCH if model.manifest.language else CPU_BATCH
        return self.settings.batch_size or (GPU_BATCH if model.runtime.on_gpu else on_cpu)

    def _release(self, *, blameless: bool) -> int:
        """Gives back every photo in hand, once the commits under way have ended. Returns how many those saved."""
        self.in_flight.clear()
        committed = self.commits.finish()
        self.db.transact(partial(leases.release_all, worker=self.heartbeat.id, blameless=blameless))
        return committed

    def _fill(self, scope: leases.Scope) -> int:
        """Leases photos until the decoders are a batch ahead of the network. Returns how many it quarantined."""
        self.decoders.check()
        self.commits.check()
        worker = self.heartbeat.id
        while len(self.in_flight) < BATCHES_IN_FLIGHT:
            with self.db.write() as connection:
                if time.monotonic() - self.freed_at > 1:
                    self.heartbeat.beat(connection)
                    free_dead_leases(connection, self.settings)
                    self.freed_at = time.monotonic()
                rules = active_rules(connection)
                if alone := leases.has_suspects(connection, scope):
                    leased = [] if self.in_flight else leases.lease_suspect(connection, worker, scope)
                else:
                    leased = leases.lease_batch(connection, worker, scope, self.batch_size)
            if leased and leased[0].attempts > MOST_ATTEMPTS:
                quarantine(self.db, worker, leased[0])
                return 1
            self._submit(leased, rules)
            if alone or not leased:
                break
        return 0

    def _submit(self, leased: Sequence[QueuedPhoto], rules: ActiveRules) -> None:
        by_bundle = defaultdict(list)
        for photo in leased:
            by_bundle[photo.bundle or rules.bundle or registry.active_bundle(self.db, self.settings)].append(photo)
        for name, photos in by_bundle.items():
            try:
                model = self.model(name)
            except CropclaimError as error:
                self._postpone(photos, error)
                continue
            self.batch_size = self._batch_size(model)
            addresses = [photo.address for photo in photos]
            gpu = "cuda" if model.runtime.on_gpu and self.settings.runtime == "auto" else None
            pending = self.decoders.submit(addresses, model.manifest.sizes, gpu)
            self.in_flight.append(Batch(photos, model, rules, pending))

    def _finish(self, batch: Batch) -> None:
        """Waits for a batch to be decoded, runs the model on it, and hands it over to be committed."""
        model, rules = batch.model, batch.rules
        results = Results(model.name, rules.version.id if rules.version else None, model.manifest.networks)
        loaded: dict[QueuedPhoto, LoadedPhoto] = {}
        unreachable: dict[QueuedPhoto, CropclaimError] = {}
        for photo, result in zip(batch.photos, self.decoders.collect(batch.pending), strict=True):
            if isinstance(result, LoadedPhoto):
                loaded[photo] = result
            elif isinstance(result, Gone):
                log.warning("Photo %d failed: %s", photo.id, result, extra={"photo_id": photo.id})
                results.failed.append((photo, str(result)))
            else:
                unreachable[photo] = result
        if unreachable:
            self._postpone(list(unreachable), next(iter(unreachable.values())), outage=not loaded)
        tau_for = lru_cache(partial(rules.photo_tau, model.name))
        usable = {photo.id: one.views for photo, one in loaded.items() if not one.verdict}
        judged, insured = judge_stored(self.db, model, usable, tau_for)
        for photo, one in loaded.items():
            if one.verdict:
                judged[photo.id] = Judgement(one.verdict, tau_for(None, model.manifest.tau), model.runtime.name)
            if one.fingerprint:
                results.fingerprints[photo.id] = one.fingerprint
            results.scored.append(
                Scored(
                    photo,
                    judged[photo.id],
                    one.sha256,
                    one.capture,
                    one.decoded_on_gpu,
                    insured.get(photo.id),
                    one.greenness,
                )
            )
        self.commits.submit(self.heartbeat.id, results)

    def _postpone(self, photos: Sequence[QueuedPhoto], error: CropclaimError, outage: bool = True) -> None:
        log.info("%d photos wait: %s", len(photos), error, extra={"photo_id": photos[0].id})
        if outage:
            self.outage = str(error)
        self.db.transact(partial(leases.postpone, worker=self.heartbeat.id, leased=photos, why=str(error)))
