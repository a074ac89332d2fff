"""The rules of a policy or a season's terms as people see them: grouped, explained, and in everyday units."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from cropclaim.web.pages.words import day
from cropclaim.wording import duration

DAY = 86400


class RuleField(NamedTuple):
    label: str
    help: str
    # A share is stored from 0 to 1, and shown as a percentage.
    kind: Literal["number", "share", "switch", "choice", "perils", "bands", "seasons"] = "number"
    unit: str = ""
    choices: Mapping[Any, str] = {}
    when_empty: str = ""


def _share(label: str, help_text: str) -> RuleField:
    return RuleField(label, help_text, "share", "%")


TERMS = {
    "uncovered_perils": RuleField("Covered perils", "A loss to any other peril is recorded, and not paid.", "perils"),
    "payout_threshold": RuleField("Smallest loss that is paid", "A smaller covered extent earns nothing.", unit="%"),
    "payout_cap": RuleField("Most that is paid", "As a share of the sum insured.", unit="%"),
    "payout_bands": RuleField(
        "Payout bands", "With no bands, a loss of 40% pays 40% of the sum insured.", "bands", when_empty="none"
    ),
}
GROUPS = {
    "Seasons and photos": {
        "seasons": RuleField(
            "Season dates",
            "While its season runs, a plot gathers photos and is not queued.",
            "seasons",
            when_empty="none",
        ),
        "photo_days": RuleField("Time between photos", "After this, a plot's next photo is overdue.", unit="days"),
        "quiet_days": RuleField(
            "Wait for more photos", "A claim with no season's end is complete after this long.", unit="days"
        ),
        "far_km": RuleField("Too far from the plot", "A photo taken further away is flagged.", unit="km"),
        "review_warnings": RuleField(
            "Review the model's warnings", "Queue a plot in mid-season as soon as the model sees damage.", "switch"
        ),
    },
    "Reviews": {
        "review_days": RuleField("Deadline", "From the day that a claim enters the queue.", unit="days"),
        "second_opinion_share": _share("Second opinions", "The share of assessments that a colleague redoes."),
        "review_minutes": RuleField("Time for one review", "Used to estimate hours.", unit="minutes"),
        "weekly_hours": RuleField(
            "Agronomists' time", "You are warned when the queue needs more.", unit="hours a week"
        ),
    },
    "Cover and payouts": TERMS,
    "Clearing without a review": {
        "recall_floor": _share("Recall floor", "At least this share of damaged claims must reach a person."),
        "confidence": _share("Confidence", "How sure the audits must make us that the floor holds."),
        "most_damaged_among_cleared": _share("Damage among cleared claims", "Clearing stops above this share."),
        "groups": RuleField(
            "Certify separately",
            "Each group needs audits of its own.",
            "choice",
            choices={"crop": "each crop", "crop_and_region": "each crop in each region"},
        ),
        "fast_track": RuleField("Fast track", "Confirm clear, covered damage without a person.", "switch"),
        "fast_track_precision": _share("Fast track precision", "The share of its confirmations that must be right."),
    },
    "Audits and learning": {
        "audit_share": _share("Audits while evidence is short", "The share of claims drawn for a blind audit."),
        "least_audit_share": _share("Fewest audits", "The share that is drawn however much evidence there is."),
        "window_days": RuleField("Audits count for", "Older ones are no longer evidence.", unit="days"),
        "certificate_days": RuleField("A certificate lasts", "Unless it is renewed or revoked.", unit="days"),
        "recalibrate_seconds": RuleField(
            "Recalibrate every",
            "It also happens as soon as enough audits are in.",
            "choice",
            choices={3600: "hour", DAY: "day", 7 * DAY: "week", 14 * DAY: "two weeks", 30 * DAY: "30 days"},
        ),
        "refit_claims": RuleField(
            "Learn from reviews after", "Leave it empty to fit no new model.", unit="claims", when_empty="never"
        ),
    },
    "Privacy": {
        "retention_days": RuleField(
            "Erase settled claims after",
            "Their photos and personal details go for good. Only an admin may set it.",
            unit="days",
            when_empty="never",
        ),
    },
}
FIELDS = {name: field for group in GROUPS.values() for name, field in group.items()}


def as_typed(name: str, value: Any) -> str:
    """A number as it stands in its field."""
    if value is None:
        return ""
    return f"{(Decimal(str(value)) * (100 if FIELDS[name].kind == 'share' else 1)).normalize():f}"


def in_words(name: str, value: Any) -> str:
    field = FIELDS[name]
    if field.kind == "perils":
        return f"all but {', '.join(value)}" if value else "all"
    if value in (None, [], {}):
        return field.when_empty
    if field.kind == "switch":
        return "on" if value else "off"
    if field.kind == "choice":
        return field.choices.get(value) or duration(value)
    if field.kind == "bands":
        return ", ".join(f"{paid.normalize():f}% from a loss of {extent}%" for extent, paid in value)
    if field.kind == "seasons":
        return ", ".join(f"{season} ({day(first)} to {day(last)})" for season, (first, last) in value.items())
    return f"{as_typed(name, value)}{'' if field.unit == '%' else ' '}{field.unit}"
