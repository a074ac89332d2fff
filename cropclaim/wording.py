"""Numbers and codes as people read them, on the command line and on pages."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from schemas.amounts import money

if TYPE_CHECKING:
    from schemas.payments import Total
    from schemas.reports import JobStatus, ReviewLoad


def percent(value: float | Mapping[str, Any] | None, digits: int = 1) -> str:
    """A share as a percentage. It also takes a share as `evaluate` reports one."""
    share = value["value"] if isinstance(value, Mapping) else value
    return "-" if share is None else f"{share:.{digits}%}"


def decimal(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(0, seconds):.0f} seconds"


def spoken(code: object) -> str:
    return str(code or "").replace("_", " ")


def several(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def job_result(job: "JobStatus") -> str:
    return job.error or ", ".join(f"{spoken(name)} {number:,}" for name, number in (job.result or {}).items())


def total_in_words(total: "Total") -> str:
    parts = []
    if with_amount := total.claims - total.without_amount:
        parts.append(f"{money(total.amount, total.currency)} to {several(with_amount, 'claim')}")
    if total.without_amount:
        parts.append(f"{several(total.without_amount, 'claim')} with no sum insured, and so no amount")
    return ", and ".join(parts) + "."


def review_load_in_words(load: "ReviewLoad") -> str:
    spent = f"{load.hours_spent:,.1f} hours spent on {several(load.reviews, 'review')}"
    to_come = f"about {load.hours_to_come:,.1f} to come, of which {load.hours_queued:,.1f} are queued"
    return f"Review load: {spent}, {load.hours_last_week:,.1f} of them in the last 7 days; {to_come}."
