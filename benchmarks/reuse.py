"""Copies found, honest photos flagged, and the time to search a million."""

import time
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
from more_itertools import chunked
from threadpoolctl import threadpool_limits

from benchmarks.seeding import random_codes
from tests.support.framed import FRAMES, framed_copy
from tests.support.pictures import opened
from training.fingerprint import EDITS, edited_copy
from worker.images.code_index import CodeIndex
from worker.images.fingerprint import codes_of
from worker.inference.loading import load_photo
from worker.scoring.reuse import Thumbnail, confirm


def reuse(bench, split="test"):
    """The public photos are stored, a group as a claim, among a million random codes. Test photos are looked up."""
    threadpool_limits(1)
    index = CodeIndex()
    fingerprints = {
        i: one
        for i, row in enumerate(bench.rows)
        if (one := load_photo(Path(row["path"]).read_bytes(), [224]).fingerprint)
    }
    stored = {i: Thumbnail(i, bench.rows[i]["group"], one.thumbnail) for i, one in fingerprints.items()}
    index.add(np.array(list(fingerprints)), codes_of([one.code for one in fingerprints.values()]))
    index.add(np.arange(10**6, 2 * 10**6), random_codes(10**6).astype(np.float32))
    tested = [i for i in fingerprints if bench.rows[i]["split"] == split]

    def search(queries):
        stored.update({i: Thumbnail(i, i, one.thumbnail) for i, one in queries.items() if i not in fingerprints})
        pairs = (
            confirm(index.candidates(ids, codes_of([queries[i].code for i in ids])), stored)
            for ids in chunked(queries, 96)
        )
        return {
            i for found in pairs for pair in found if stored[pair[0]].claim_id != stored[pair[1]].claim_id for i in pair
        } & set(queries)

    def by_source(hits, ids):
        groups = defaultdict(list)
        for i in ids:
            groups[bench.rows[i % 10**7]["source"]].append(i in hits)
        return {source: f"{sum(found)}/{len(found)}" for source, found in groups.items()} | {
            "all": round(len(hits) / len(ids), 4)
        }

    result, draw = {}, Random(0)
    sample = [i for i in tested if bench.rows[i]["source"] != "plantvillage" or i % 3 == 0]
    ways = {"+".join(edits): (edited_copy, edits) for edits in [*((edit,) for edit in EDITS), EDITS]}
    ways |= {frame.__name__: (framed_copy, frame) for frame in FRAMES}
    for number, (name, (copy, how)) in enumerate(ways.items(), 1):
        originals = ((i, opened(Path(bench.rows[i]["path"]).read_bytes())) for i in sample)
        copies = {number * 10**7 + i: load_photo(copy(one, how, draw), [224]).fingerprint for i, one in originals}
        result[name] = by_source(search({i: one for i, one in copies.items() if one}), copies)
    result["honest_flagged"] = by_source(search({i: fingerprints[i] for i in tested}), tested)

    for name, ids in (
        ("studio", [i for i in tested if bench.rows[i]["source"] == "plantvillage"]),
        ("field", [i for i in tested if bench.rows[i]["source"] != "plantvillage"]),
    ):
        began = time.perf_counter()
        search({i: fingerprints[i] for i in ids})
        result[f"ms_a_{name}_photo_among_a_million"] = round(1000 * (time.perf_counter() - began) / len(ids), 2)
    return result
