"""An S3 bucket. A file's version is its ETag, the one mark that listings and events agree on."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from schemas.errors import BadInput, NotFound, Unavailable
from worker.storage.base import Gone, StoredFile

CONNECTIONS = 32
LARGEST_SINGLE_PUT = 8 * 2**20
CONNECT_SECONDS, STALL_SECONDS = 3, 25
_creating = threading.Lock()


@cache
def _client(service: str, endpoint: str | None, region: str | None, sends_files: bool) -> Any:
    config = Config(
        signature_version="s3v4" if service == "s3" else None,
        # urllib3 keeps this timeout while it sends the body, and a server can stall for longer on a large one.
        connect_timeout=STALL_SECONDS if sends_files else CONNECT_SECONDS,
        read_timeout=STALL_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 2},
        max_pool_connections=CONNECTIONS,
        # Servers other than AWS's reject or garble the newer default checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.client(service, endpoint_url=endpoint, region_name=region, config=config)


def aws_client(service: str, endpoint: str | None = None, region: str | None = None, sends_files: bool = False) -> Any:
    # Clients can be shared between threads, but not created by two at once.
    with _creating:
        return _client(service, endpoint, region, sends_files)


class Denied(Gone):
    pass


class S3Bucket:
    def __init__(self, name: str, endpoint: str | None) -> None:
        self.name, self.endpoint = name, endpoint

    def files(self, prefix: str) -> Iterator[StoredFile]:
        with self._request() as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix):
                for entry in page.get("Contents", []):
                    if not entry["Key"].endswith("/"):
                        yield StoredFile(entry["Key"], entry["ETag"].strip('"'), entry["Size"])

    def head(self, key: str) -> StoredFile | None:
        try:
            with self._request(of_one_file=True) as s3:
                found = s3.head_object(Bucket=self.name, Key=key)
        except Denied:
            # It is there, and must be accounted for.
            return StoredFile(key, "denied", 1)
        except Gone:
            return None
        return StoredFile(key, found["ETag"].strip('"'), found["ContentLength"])

    def read(self, key: str, version: str | None, most: int) -> bytes:
        return self.read_versioned(key, version, most)[0]

    def read_versioned(
        self, key: str, etag: str | None, most: int, version_id: str | None = None
    ) -> tuple[bytes, str | None]:
        """The file's bytes, and the id under which a versioned bucket will go on holding them."""
        chosen = {"IfMatch": etag and f'"{etag}"', "VersionId": version_id}
        with self._request(of_one_file=True) as s3:
            found = s3.get_object(Bucket=self.name, Key=key, **{name: value for name, value in chosen.items() if value})
            with found["Body"]:
                # Only a read to the end checks that the connection did not drop early.
                data: bytes = found["Body"].read(None if found["ContentLength"] <= most else most)
        # A file that was written while versioning was off has the id "null", and the next write replaces it.
        return data, None if found.get("VersionId") == "null" else found.get("VersionId")

    def put(self, key: str, data: bytes, sync: bool = True) -> None:
        with self._request(sends_files=True) as s3:
            if len(data) <= LARGEST_SINGLE_PUT:
                s3.put_object(Bucket=self.name, Key=key, Body=data)
            else:
                # In parts, so that a failed request repeats only its own part.
                s3.upload_fileobj(io.BytesIO(data), self.name, key)

    def create_if_missing(self) -> None:
        try:
            next(self.files("~"), None)
        except NotFound:
            with self._request() as s3:
                region = s3.meta.region_name
                placed = {} if region in (None, "us-east-1", "aws-global") else {"LocationConstraint": region}
                s3.create_bucket(Bucket=self.name, **({"CreateBucketConfiguration": placed} if placed else {}))

    def erase(self, key: str, version: str | None = None) -> None:
        """Deletes a file for good, or only what has this ETag. In a versioned bucket a plain delete only hides it."""
        with self._request() as s3:
            pages = list(s3.get_paginator("list_object_versions").paginate(Bucket=self.name, Prefix=key))
            versions, markers = (
                [one for page in pages for one in page.get(kind, []) if one["Key"] == key]
                for kind in ("Versions", "DeleteMarkers")
            )
            doomed = [one for one in versions if version in (None, one["ETag"].strip('"'))]
            # A delete marker keeps the file's name.
            for one in doomed + (markers if len(doomed) == len(versions) else []):
                s3.delete_object(Bucket=self.name, Key=key, VersionId=one["VersionId"])

    def remove_if_empty(self, prefix: str) -> bool:
        """Deletes the empty object by which consoles show a folder."""
        if next(self.files(prefix), None):
            return False
        self.erase(prefix)
        return True

    @contextmanager
    def _request(self, sends_files: bool = False, of_one_file: bool = False) -> Iterator[Any]:
        try:
            yield aws_client("s3", self.endpoint, sends_files=sends_files)
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if code in ("NoSuchKey", "NoSuchVersion", "404", "PreconditionFailed", "412"):
                raise Gone from None
            if code == "InvalidObjectState":
                raise Gone("The file is in archive storage. Restore it, then run `cropclaim retry`.") from None
            if of_one_file and code in ("AccessDenied", "403"):
                raise Denied("S3 denies access to this file. Once it allows it, the next listing finds it.") from None
            if code == "NoSuchBucket":
                raise NotFound(f"There is no bucket named {self.name}.") from None
            raise Unavailable(f"S3 refused a request to bucket {self.name}: {code}.") from error
        except NoCredentialsError:
            raise Unavailable("No S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from None
        except ParamValidationError:
            raise BadInput(f"{self.name!r} is not a valid bucket name.") from None
        except BotoCoreError as error:
            raise Unavailable(f"Cannot reach S3 for bucket {self.name}: {str(error).partition('?')[0]}") from error
