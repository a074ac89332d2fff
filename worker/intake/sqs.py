"""Takes bucket events from an SQS queue. A message is deleted only once its photos are in the ledger."""

import logging
import re
import time

from botocore.exceptions import BotoCoreError, ClientError

from schemas.errors import BadInput, Unavailable
from schemas.settings import Settings
from worker.broker import wake_workers
from worker.db.database import Database
from worker.intake.events import receive
from worker.storage.s3 import aws_client

log = logging.getLogger(__name__)


def poll_queue(db: Database, settings: Settings, seconds: int) -> int:
    """Takes messages for about `seconds`, and returns how many new photos they named."""
    url = str(settings.sqs_queue_url)
    region = re.search(r"//sqs\.([a-z0-9-]+)\.", url)
    until, new = time.monotonic() + seconds, 0
    try:
        sqs = aws_client("sqs", region=region[1] if region else None)
        while time.monotonic() < until:
            found = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=min(seconds, 20))
            handled: list[dict[str, str]] = []
            for message in found.get("Messages", []):
                try:
                    if entered := receive(db, settings, message["Body"]).new:
                        new += entered
                        wake_workers(settings)
                except BadInput as error:
                    log.warning("Dropped SQS message %s: %s", message["MessageId"], error)
                handled.append({"Id": str(len(handled)), "ReceiptHandle": message["ReceiptHandle"]})
            if handled:
                sqs.delete_message_batch(QueueUrl=url, Entries=handled)
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(f"Cannot read the SQS queue: {error}") from error
    return new
