"""Bucket events are hints. Each names a key; the bucket itself then says what is there."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote_plus

from schemas import limits
from schemas.errors import BadInput
from schemas.responses import EventReceipt
from schemas.settings import Settings
from worker.db.database import Database
from worker.intake.delivery import Intake
from worker.intake.ledger import enter
from worker.intake.listing import is_photo, may_be_photo
from worker.intake.places import mark_removed
from worker.intake.reading import FileReader
from worker.storage.copies import is_copy
from worker.storage.names import is_litter
from worker.storage.sources import S3, open_writable, parse_source

log = logging.getLogger(__name__)

MOST_WRAPPINGS = 10
MOST_KEYS = 1000


def named_keys(body: bytes | str) -> list[tuple[str, str]]:
    """The (bucket, key) pairs in an event from AWS (bare, or in SNS, SQS or EventBridge), MinIO or SeaweedFS."""
    try:
        keys = list(dict.fromkeys(_walk(json.loads(body), MOST_WRAPPINGS)))
        for bucket, key in keys:
            if "\0" in bucket + key or len(key.encode()) > limits.KEY_BYTES:
                raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BadInput("The body is not a bucket event in a form that we know.") from None
    if len(keys) > MOST_KEYS:
        raise BadInput(f"An event may name at most {MOST_KEYS:,} keys.")
    return keys


def _walk(event: Any, wrappings: int) -> Iterator[tuple[str, str]]:
    if not wrappings:
        raise ValueError
    if isinstance(event, str):
        yield from _walk(json.loads(event), wrappings - 1)
    elif "Records" in event:
        for record in event["Records"]:
            yield from _walk(record, wrappings - 1)
    elif "s3" in event:
        yield event["s3"]["bucket"]["name"], unquote_plus(event["s3"]["object"]["key"])
    elif "detail" in event:
        # AWS does not say whether EventBridge encodes keys. Asking the bucket about both spellings settles it.
        if "object" in (detail := event["detail"]):
            for key in (detail["object"]["key"], unquote_plus(detail["object"]["key"])):
                yield detail["bucket"]["name"], key
    elif "event_type" in event:
        renamed = event.get("message") or {}
        moved_to = f"{renamed.get('new_parent_path')}/{(renamed.get('new_entry') or {}).get('name')}"
        paths = [event["key"]]
        if renamed.get("new_parent_path") and renamed.get("new_entry"):
            paths.append(moved_to)
        for path in paths:
            if path.startswith("/buckets/"):
                bucket, _, key = path.removeprefix("/buckets/").partition("/")
                yield bucket, key.partition(".versions/")[0].removesuffix(".versions")
    elif event.get("Type") == "SubscriptionConfirmation":
        # Never fetched from here: the address comes from outside.
        log.warning("To confirm the SNS subscription, open %r", event.get("SubscribeURL"))
    elif wrapped := event.get("Sns") or event.get("Message") or event.get("body") or event.get("Body"):
        yield from _walk(wrapped, wrappings - 1)
    elif event and event.get("Event") != "s3:TestEvent":
        raise ValueError


def receive(db: Database, settings: Settings, body: bytes | str) -> EventReceipt:
    receipt, keys_of = EventReceipt(), defaultdict(list)
    # Outermost first, so that a photo's folder is always taken from the same root.
    sources = [parse_source(written) for written in sorted(settings.watch, key=len) if written.startswith(S3)]
    for bucket, key in named_keys(body):
        source = next((source for source in sources if source.holds(S3 + bucket, key)), None)
        path = key.removeprefix(source.prefix) if source else ""
        is_file = path and not path.endswith("/") and not is_litter(path) and not is_copy(settings, S3 + bucket, key)
        if source and is_file and may_be_photo(path):
            keys_of[source].append(key)
        else:
            receipt.ignored += 1
            if not source:
                log.warning("Ignored an event from bucket %r: its key is under no source in CROPCLAIM_WATCH.", bucket)
    for source, keys in keys_of.items():
        store = open_writable(source.bucket, settings)
        with ThreadPoolExecutor(16) as pool:
            heads = dict(zip(keys, pool.map(store.head, keys), strict=True))
        if files := [file for file in heads.values() if file and is_photo(store, file)]:
            receipt.new += enter(db, Intake(FileReader(settings), source, fresh=True), files).new
        if absent := [key for key, file in heads.items() if file is None]:
            with db.write() as connection:
                mark_removed(connection, source.bucket, absent)
    return receipt
