"""The gauges that /metrics gives to Prometheus."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily, Metric

from schemas.labels import ClaimStatus, PhotoState, Task
from schemas.reports import Status
from worker.policy.rules import ActiveRules


class Metrics:
    """A Prometheus collector over one reading of the ledger."""

    def __init__(self, status: Status, rules: ActiveRules) -> None:
        self.status, self.rules = status, rules

    def collect(self) -> Iterator[Metric]:
        status, rules = self.status, self.rules
        photos = {
            PhotoState.WAITING: status.waiting,
            PhotoState.DECIDED: status.decided,
            PhotoState.FAILED: status.failed,
        }
        yield _labelled("photos", "Photos by state", "state", {state.value: n for state, n in photos.items()})
        yield _labelled("claims", "Claims by status", "status", {s.value: status.claims.get(s, 0) for s in ClaimStatus})
        yield _labelled("queue", "Queue by task", "task", {task.value: status.queue.get(task, 0) for task in Task})
        ages = {job.job: (rules.now - job.started_at).total_seconds() for job in status.jobs}
        yield _labelled("job_age_seconds", "Time since each periodic job last started", "job_name", ages)
        oldest_waiting = status.oldest_waiting.seconds if status.oldest_waiting else 0
        for name, meaning, value in (
            ("oldest_waiting_seconds", "Age of the oldest waiting photo", oldest_waiting),
            ("oldest_queued_seconds", "Age of the oldest claim in the queue", status.oldest_queued_seconds),
            ("expert_load", "Share of the last week's photos routed to the Expert", status.expert_load.share),
            ("workers", "Scoring workers alive", len(status.workers)),
            ("alerts", "Open alerts", len(status.alerts)),
            ("certified_groups", "Groups whose claims may be cleared", len(rules.taus)),
            ("audit_share", "Share of complete claims drawn for audit", rules.audit_share),
        ):
            yield GaugeMetricFamily(f"cropclaim_{name}", meaning, value or 0)


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"cropclaim_{name}", meaning, labels=[label])
    for kind, value in values.items():
        family.add_metric([kind], value)
    return family
