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
from worker.db.database import Database, Record
from worker.inference.cascade import Judgement
from worker.inference.loading import LoadedPhoto
from worker.inference.model import Model
from worker.inference.runtimes import require_networks
from worker.policy import registry
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules
from worker.scoring.commit import Results, Scored
from worker.scoring.pools.decoders import DecoderCrash, Decoders, Pending
from worker.scoring.pools.fetching import Address
from worker.scoring.pools.processes import usable_cores
from worker.scoring.queue import leases
from worker.scoring.queue.heartbeat import Heartbeat, free_dead_leases
from worker.scoring.stored import judge_stored
from worker.storage.base import Gone

log = logging.getLogger(__name__)

CPU_BATCH, GPU_BATCH = 96, 384
# A CPU takes seconds over this many with a language backbone, and a new upload waits for the batches in hand.
CPU_LANGUAGE_BATCH = 16
BATCHES_IN_FLIGHT = 2
CORES_A_RECORDER = 4
QUARANTINED = "The file crashes the decoder, and was quarantined. Send the photo again."


@dataclass(frozen=True)
class Batch:
    photos: list[Record]
    model: Model
    rules: ActiveRules
    pending: Pending


class Scorer:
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
            from worker.scoring.pools.commit_pool import CommitPool

            usual = max(2, usable_cores() // CORES_A_RECORDER) if runtime.on_gpu else 0
            self.recorders = CommitPool(db, settings, usual if settings.recorders is None else settings.recorders)
            helpers.callback(self.recorders.close)
            if not runtime.name.startswith("torch-cpu"):
                # Idle BLAS and OpenMP threads spin, on cores that the decoders need.
                threadpool_limits(1)
            self.batch_size = self._batch_size(first)
            self.heartbeat = Heartbeat(db, settings, runtime.name, takes_messages)
            self.helpers = helpers.pop_all()
        self.in_flight: deque[Batch] = deque()
        self.freed_at = 0.0
        self.outage: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.helpers.close()
        with suppress(Unavailable):
            self.heartbeat.leave()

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
                    if not should_stop() and not self.outage:
                        self._fill(scope)
                    if self.in_flight:
                        self._finish(self.in_flight.popleft())
                    elif not self.recorders.pending:
                        return done
                    count = self.recorders.collect(everything=not self.in_flight)
                except DecoderCrash as crash:
                    log.warning("A decoder crashed (%r). Its photos will be tried one by one.", crash.__cause__)
                    self.decoders.restart()
                    count = self.recorders.collect(everything=True)
                    self._release(blameless=False)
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

    def _release(self, *, blameless: bool) -> None:
        self.in_flight.clear()
        self.recorders.forget()
        self.db.transact(partial(leases.release_all, worker=self.heartbeat.id, blameless=blameless))

    def _fill(self, scope: leases.Scope) -> None:
        """Keeps the decoders a batch ahead of the network."""
        self.decoders.check()
        while len(self.in_flight) < BATCHES_IN_FLIGHT:
            with self.db.write() as connection:
                if time.monotonic() - self.freed_at > 1:
                    self.heartbeat.beat(connection)
                    free_dead_leases(connection, self.settings)
                    self.freed_at = time.monotonic()
                rules = active_rules(connection)
                if alone := leases.has_suspects(connection, scope):
                    leased = [] if self.in_flight else leases.lease_suspect(connection, self.heartbeat.id, scope)
                else:
                    leased = leases.lease_batch(connection, self.heartbeat.id, scope, self.batch_size)
            self._submit(leased, rules)
            if alone or not leased:
                return

    def _submit(self, leased: Sequence[Record], rules: ActiveRules) -> None:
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
            addresses = [Address(p.bucket, p.key, p.version, p.size) for p in photos if not _is_hopeless(p)]
            gpu = "cuda" if model.runtime.on_gpu and self.settings.runtime == "auto" else None
            pending = self.decoders.submit(addresses, model.manifest.sizes, gpu) if addresses else []
            self.in_flight.append(Batch(photos, model, rules, pending))

    def _finish(self, batch: Batch) -> None:
        model, rules = batch.model, batch.rules
        results = Results(
            model.name, model.runtime.name, rules.version.id if rules.version else None, model.manifest.networks
        )
        results.failed = [(photo, QUARANTINED) for photo in batch.photos if _is_hopeless(photo)]
        tried = [photo for photo in batch.photos if not _is_hopeless(photo)]
        opened: list[tuple[Record, LoadedPhoto]] = []
        unreachable = []
        for photo, result in zip(tried, self.decoders.collect(batch.pending), strict=True):
            if isinstance(result, LoadedPhoto):
                opened.append((photo, result))
            elif isinstance(result, Gone):
                results.failed.append((photo, str(result)))
            else:
                unreachable.append((photo, result))
        if unreachable:
            self._postpone([photo for photo, _ in unreachable], unreachable[0][1], outage=not opened)

        tau_for = lru_cache(partial(rules.photo_tau, model.name))
        usable = {photo.id: one.views for photo, one in opened if not one.verdict}
        judged, insured = judge_stored(self.db, model, usable, tau_for)
        for photo, one in opened:
            judgement = Judgement(one.verdict, tau_for(None, model.manifest.tau)) if one.verdict else judged[photo.id]
            results.scored.append(
                Scored(photo, judgement, one.sha256, one.capture, one.decoded_on_gpu, insured.get(photo.id))
            )
        fingerprints = {photo.id: one.fingerprint for photo, one in opened if one.fingerprint}
        for photo, why in results.failed:
            log.warning("Photo %d failed: %s", photo.id, why, extra={"photo_id": photo.id})
        self.recorders.submit(self.heartbeat.id, results, fingerprints)

    def _postpone(self, photos: Sequence[Record], error: CropclaimError, outage: bool = True) -> None:
        log.info("%d photos wait: %s", len(photos), error, extra={"photo_id": photos[0].id})
        self.outage = str(error) if outage else self.outage
        self.db.transact(partial(leases.postpone, worker=self.heartbeat.id, leased=photos, why=str(error)))


def _is_hopeless(photo: Record) -> bool:
    return bool(photo.attempts > leases.MOST_ATTEMPTS)
