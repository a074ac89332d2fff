"""The rule that says what a claim is owed, what is due, and why it is not paid. Due = entitlement - paid."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from schemas.amounts import money, to_cents
from schemas.labels import PaymentState
from schemas.perils import Peril
from schemas.terms import Terms

NOT_ASSESSED = "It has no final assessment yet."
NO_DAMAGE = "No damage was found."


class FoundLoss(NamedTuple):
    cause: str
    peril: Peril | None
    extent: int | None


class Transfer(NamedTuple):
    """A payment that was not returned. One with no amount stands for `share` percent of the sum insured."""

    amount: Decimal | None
    share: Decimal | None
    currency: str | None = None


@dataclass(frozen=True)
class MoneyFacts:
    settled: bool = False
    losses: Sequence[FoundLoss] = ()
    terms: Terms = field(default_factory=Terms)
    sum_insured: Decimal | None = None
    currency: str | None = None
    transfers: Sequence[Transfer] = ()
    # A person's reasons.
    held_because: str | None = None
    not_payable_because: str | None = None
    # A sentence for each other claim that awaits a supervisor's ruling together with this one.
    conflicts: Sequence[str] = ()


class Settlement(NamedTuple):
    state: PaymentState
    why_unpaid: str | None = None
    entitlement: Decimal | None = None
    paid: Decimal | None = None
    due: Decimal | None = None
    # The percentage of the sum insured that is earned and not yet paid.
    share_due: Decimal | None = None


def settle(facts: MoneyFacts) -> Settlement:
    earned = _by_assessment(facts)
    if facts.not_payable_because is not None:
        why = f"Not payable: {facts.not_payable_because}"
        return Settlement(PaymentState.NOT_PAYABLE, why, paid=earned.paid)
    holds = [] if facts.held_because is None else [f"Held: {facts.held_because}"]
    # A claim that is owed nothing and got nothing needs no ruling.
    if earned.state != PaymentState.NOTHING_DUE:
        holds += facts.conflicts
    if not holds:
        return earned
    if earned.state == PaymentState.HELD and earned.why_unpaid:
        holds.append(earned.why_unpaid)
    return earned._replace(state=PaymentState.HELD, why_unpaid=" ".join(holds))


def _by_assessment(facts: MoneyFacts) -> Settlement:
    """The account as the assessment and the terms alone make it."""
    paid = _paid(facts)
    if not facts.settled:
        return Settlement(PaymentState.PENDING, NOT_ASSESSED, paid=paid)
    if obstacle := _obstacle(facts):
        return Settlement(PaymentState.HELD, obstacle, paid=paid)
    share, why_nothing = _share(facts)
    if facts.sum_insured is None or share is None or paid is None:
        return _without_amount(facts, share, why_nothing)._replace(paid=paid)
    entitlement = to_cents(facts.sum_insured * share / 100)
    figures = Settlement(PaymentState.DUE, None, entitlement, paid, entitlement - paid, _share_due(facts, share))
    if entitlement > paid:
        return figures
    if entitlement < paid:
        why = f"It was paid {money(paid - entitlement, facts.currency)} more than it is owed. {why_nothing or ''}"
        return figures._replace(state=PaymentState.OVERPAID, why_unpaid=why.strip())
    if facts.transfers:
        return figures._replace(state=PaymentState.PAID)
    return figures._replace(state=PaymentState.NOTHING_DUE, why_unpaid=why_nothing or "Its sum insured is nothing.")


def _without_amount(facts: MoneyFacts, share: Decimal | None, why_nothing: str | None) -> Settlement:
    """Where an amount cannot be worked out, a claim goes out once, and only percentages can be compared."""
    if not facts.transfers:
        if why_nothing:
            return Settlement(PaymentState.NOTHING_DUE, why_nothing)
        return Settlement(PaymentState.DUE, share_due=share)
    if why_nothing:
        return Settlement(PaymentState.OVERPAID, f"It was paid, and is owed nothing. {why_nothing}")
    share_due = _share_due(facts, share)
    if share_due is None and len(facts.transfers) > 1:
        return Settlement(PaymentState.OVERPAID, f"It was paid {len(facts.transfers)} times.")
    if share_due is None and share is not None:
        why = f"It went out with no amount or extent, so a person must check that {share}% of its sum insured was paid."
        return Settlement(PaymentState.PAID, why)
    if not share_due:
        return Settlement(PaymentState.PAID)
    if share_due < 0:
        return Settlement(PaymentState.OVERPAID, f"It was paid {-share_due}% of its sum insured too much.")
    return Settlement(
        PaymentState.HELD, f"It is owed {share_due}% more of its sum insured, which is not known. Give it."
    )


def needs_extent(facts: MoneyFacts) -> bool:
    """Whether a covered loss cannot be paid without its extent."""
    return bool(facts.sum_insured is not None or facts.terms.payout_threshold or facts.terms.payout_bands)


def lacks_extent(facts: MoneyFacts) -> bool:
    return needs_extent(facts) and any(loss.extent is None for loss in _covered(facts))


def _obstacle(facts: MoneyFacts) -> str | None:
    """What a person must mend before the entitlement can be worked out."""
    if unmapped := [loss.cause for loss in facts.losses if loss.peril is None and loss.extent != 0]:
        return f"Its cause {unmapped[0]!r} maps to no peril. A supervisor can map it."
    if lacks_extent(facts):
        return "Its assessment gives no extent. Appeal it to get one."
    currencies = {transfer.currency for transfer in facts.transfers if transfer.amount is not None} - {None}
    if others := currencies - {facts.currency}:
        return f"It was paid in {others.pop()}, and its currency is now {facts.currency or 'unknown'}."
    return None


def _covered(facts: MoneyFacts) -> list[FoundLoss]:
    return [loss for loss in facts.losses if facts.terms.covers(loss.cause, loss.peril)]


def _share(facts: MoneyFacts) -> tuple[Decimal | None, str | None]:
    """The percentage of the sum insured that is earned, None without an extent; and why, if it is nothing."""
    if not facts.losses:
        return Decimal(0), NO_DAMAGE
    if not (covered := _covered(facts)) and any(loss.extent != 0 for loss in facts.losses):
        perils = ", ".join(sorted({loss.peril or loss.cause for loss in facts.losses}))
        return Decimal(0), f"Its season's terms do not cover {perils}."
    if any(loss.extent is None for loss in covered):
        return None, None
    extent = sum(loss.extent or 0 for loss in covered)
    share = facts.terms.share_paid(extent)
    return share, None if share else f"A covered extent of {extent}% earns nothing under its season's terms."


def _paid(facts: MoneyFacts) -> Decimal | None:
    """The sum of the transfers, or None where one's amount cannot be told."""
    total = Decimal(0)
    for transfer in facts.transfers:
        if transfer.amount is not None:
            total += transfer.amount
        elif transfer.share is not None and facts.sum_insured is not None:
            total += to_cents(facts.sum_insured * transfer.share / 100)
        else:
            return None
    return to_cents(total) if facts.transfers or facts.sum_insured is not None else None


def _share_due(facts: MoneyFacts, share: Decimal | None) -> Decimal | None:
    shares = [transfer.share for transfer in facts.transfers]
    return None if share is None or None in shares else share - sum(filter(None, shares))
