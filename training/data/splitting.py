"""Splits photos so that no plot, and no copy of a picture, lies on both sides."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from training.data.examples import SPLITS, Example

HELD_OUT_SHARE = 0.15


def assign_splits(examples: Sequence[Example], copies: Iterable[tuple[int, int]], seed: int) -> list[str]:
    """A split for each example. Given splits are kept; if none is `val`, some training groups become it."""
    given = {example.split for example in examples}
    wanted = [split for split in ("val", "test") if split not in given and (split == "val" or given == {""})]
    splits = [example.split for example in examples]
    free = []
    for group in groups_of(examples, copies):
        known = {splits[i] for i in group} - {""}
        for i in group:
            splits[i] = splits[i] or max(known, key=SPLITS.index, default="train")
        if known <= {"train"}:
            free.append(group)

    def classes(group: Iterable[int]) -> Counter[tuple[str, str]]:
        return Counter((examples[i].crop, examples[i].condition) for i in group)

    random.Random(seed).shuffle(free)
    total = classes(i for group in free for i in group)
    training = total.copy()
    held: dict[str, Counter[tuple[str, str]]] = {split: Counter() for split in wanted}
    for group in free:
        own = classes(group)
        rarest = min(own, key=total.__getitem__)
        # However rare a class is, most of it stays to be learnt from.
        if any(training[name] - count < total[name] / 2 for name, count in own.items()):
            continue
        if short := [split for split in wanted if held[split][rarest] < HELD_OUT_SHARE * total[rarest]]:
            held[short[0]] += own
            training -= own
            for i in group:
                splits[i] = short[0]
    return splits


def groups_of(examples: Sequence[Example], copies: Iterable[tuple[int, int]]) -> list[list[int]]:
    together = DisjointSet(range(len(examples)))
    first: dict[str, int] = {}
    for i, example in enumerate(examples):
        if example.group:
            together.merge(i, first.setdefault(example.group, i))
    for one, other in copies:
        together.merge(one, other)
    groups = defaultdict(list)
    for i in range(len(examples)):
        groups[together[i]].append(i)
    return list(groups.values())
