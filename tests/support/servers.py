"""Real Postgres, Redis and S3 servers on loopback. SeaweedFS and Redis start as docker-compose.yml starts them."""

import os
import pwd
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import psycopg2
import redis
import yaml
from botocore.config import Config

ROOT = Path(__file__).parents[2]
SECRETS = {
    name: secrets.token_hex(16)
    for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "S3_ACCESS_KEY", "S3_SECRET_KEY", "EVENT_SECRET")
}
AWS = {
    "AWS_ACCESS_KEY_ID": SECRETS["S3_ACCESS_KEY"],
    "AWS_SECRET_ACCESS_KEY": SECRETS["S3_SECRET_KEY"],
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    # So that a test with no S3 server of its own cannot reach Amazon's. Nothing can listen on port 0.
    "AWS_ENDPOINT_URL": "http://127.0.0.1:0",
}


def program(name, required=True):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(
        name, path=os.pathsep.join([f"/var/tmp/cropclaim-servers-{os.getuid()}/bin", *debian, os.environ["PATH"]])
    )
    assert found or not required, f"{name} is not installed. Run tests/support/install-servers.sh."
    return found


def compose_services():
    text = (ROOT / "docker-compose.yml").read_text()
    return yaml.safe_load(re.sub(r"\$\{(\w+):([-?])([^}]*)\}", lambda m: m[3] if m[2] == "-" else SECRETS[m[1]], text))[
        "services"
    ]


_handed_out = set()


def free_port():
    """Below the range that outgoing connections draw from, so that none takes it first."""
    while True:
        port = 15_000 + secrets.randbelow(15_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def eventually(condition, seconds=60, what="the condition"):
    deadline, problem = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except Exception as error:
            problem = error
        time.sleep(0.05)
    raise AssertionError(f"Waited {seconds} s for {what}. Last error: {problem!r}")


class Server:
    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="cropclaim-test-", dir="/tmp"))
        self.process = None

    def spawn(self, command, **options):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **options)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    def __init__(self, durable=False):
        super().__init__()
        self.durable, self.owner = durable, {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.owner = {"user": nobody.pw_uid, "group": nobody.pw_gid}
        # A collation that is not byte order, as most real databases have.
        options = [
            "-U",
            "cropclaim",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
            "--locale=C",
            "--locale-provider=icu",
            "--icu-locale=en",
        ]
        subprocess.run(
            [program("initdb"), "-D", "data", *options], check=True, capture_output=True, cwd=self.folder, **self.owner
        )

    def start(self):
        settings = ["-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", f"fsync={self.durable}"]
        self.spawn([program("postgres"), "-D", "data", "-p", str(self.port), *settings], **self.owner)
        eventually(lambda: self.execute("SELECT 1") is None, what="Postgres")

    def stop(self):
        """As a crash would: no checkpoint, no goodbye."""
        self.process.send_signal(3)
        self.process.wait()

    def url(self, database):
        return f"postgresql://cropclaim:{SECRETS['POSTGRES_PASSWORD']}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        connection = psycopg2.connect(self.url("postgres"))
        connection.autocommit = True
        connection.cursor().execute(statement)
        connection.close()

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := 'test_' + secrets.token_hex(4))}")
        return self.url(name)


class Redis(Server):
    def start(self):
        self.url = f"redis://:{SECRETS['REDIS_PASSWORD']}@127.0.0.1:{self.port}/0"
        self.spawn(
            [
                program("redis-server"),
                *compose_services()["redis"]["command"][1:],
                "--bind",
                "127.0.0.1",
                "--port",
                str(self.port),
            ]
        )
        self.client = redis.Redis.from_url(self.url)
        eventually(self.client.ping, what="Redis")


class Moto(Server):
    sends_events = False

    def start(self):
        self.spawn([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)])
        self.connect()

    def client_for(self, service):
        keys = {"aws_access_key_id": AWS["AWS_ACCESS_KEY_ID"], "aws_secret_access_key": AWS["AWS_SECRET_ACCESS_KEY"]}
        config = Config(
            request_checksum_calculation="when_required", max_pool_connections=16, retries={"total_max_attempts": 1}
        )
        return boto3.client(service, endpoint_url=self.url, region_name="us-east-1", config=config, **keys)

    def connect(self):
        self.url, self.web_port = f"http://127.0.0.1:{self.port}", getattr(self, "web_port", None) or free_port()
        self.client = self.client_for("s3")
        eventually(lambda: self.client.list_buckets(), what="S3")

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := "test-" + secrets.token_hex(4)))
        return name

    def put(self, bucket, key, data):
        eventually(lambda: self.client.put_object(Bucket=bucket, Key=key, Body=data), what="a PUT")


class SeaweedFS(Moto):
    """Sends the events of the bucket `claims` to whatever listens on `web_port`."""

    sends_events = True

    def start(self):
        service, self.web_port = compose_services()["s3"], free_port()
        ports = [
            f"-{part}.port{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")
        ]
        local = [
            f"-dir={self.folder}",
            "-s3.ip.bind=127.0.0.1",
            f"-s3.port={self.port}",
            f"-s3.port.grpc={free_port()}",
            "-volume.max=500",
        ]
        environment = {
            name: value.replace("web:8000", f"127.0.0.1:{self.web_port}")
            for name, value in service["environment"].items()
        }
        self.spawn([program("weed"), *service["command"], *local, *ports], env=os.environ | environment)
        self.connect()


def s3_server():
    return SeaweedFS() if program("weed", required=False) else Moto()


@contextmanager
def all_servers(durable=False):
    with ExitStack() as stack:
        yield tuple(stack.enter_context(server) for server in (Postgres(durable), Redis(), s3_server()))
