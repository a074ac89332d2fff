"""Runs the real command line, in processes of its own."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from schemas.settings import PREFIX, Settings
from tests.support.servers import AWS, ROOT, eventually, free_port
from worker.db.database import open_database

SHARED = ROOT.parent / "shared" / "data"
# Loaded by every Python process that is given this folder: see sitecustomize.py there.
TRAPS = str(Path(__file__).with_name("traps"))
UNDERSTOOD = re.compile(r"\AUnderstood .*\n(  .*\n|Warning: .*\n)+")


class Product:
    def __init__(self, folder, cache, **settings):
        self.folder, self.processes = Path(folder), []
        self.folder.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith((PREFIX, "AWS_"))}
        self.env = inherited | AWS
        self.configure(home=self.folder / "home", cache=cache, **{"default_model": "starter"} | settings)

    def configure(self, **settings):
        self.env |= {PREFIX + name.upper(): str(value) for name, value in settings.items()}
        return self

    def on(self, postgres, redis, s3, **settings):
        return self.configure(
            database_url=postgres.new_database(), broker_url=redis.url, **{"s3_endpoint_url": s3.url} | settings
        )

    @cached_property
    def settings(self):
        return Settings(
            **{name.removeprefix(PREFIX).lower(): value for name, value in self.env.items() if name.startswith(PREFIX)}
        )

    @cached_property
    def db(self):
        return open_database(self.settings)

    def sql(self, statement):
        with self.db.read() as connection:
            return connection.execute(sa.text(statement)).all()

    def count(self, rows):
        return self.sql(f"SELECT count(*) FROM {rows}")[0][0]

    def command(self, *arguments):
        """cropclaim's command line, or Celery's own where the first word is "celery"."""
        if arguments[0] == "celery":
            return [sys.executable, "-m", "celery", "-A", "worker.app", *map(str, arguments[1:])]
        return [sys.executable, "-m", "cropclaim", *map(str, arguments)]

    def attempt(self, *arguments, **options):
        return subprocess.run(
            self.command(*arguments),
            env=self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=3600,
            **options,
        )

    def run(self, *arguments, **options):
        done = self.attempt(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def refusal(self, *arguments):
        """The one line with which a command fails, after what it says of any data set that it read."""
        done = self.attempt(*arguments)
        said = UNDERSTOOD.sub("", done.stderr)
        assert done.returncode == 1 and len(said.splitlines()) == 1, done.stderr
        return said

    def score(self, source, *arguments):
        """The rows of `score --out`, by photo."""
        self.summary = self.json("score", source, *arguments, "--out", "scores.csv")
        with (self.folder / "scores.csv").open(newline="", encoding="utf-8") as file:
            return {row["photo"]: row for row in csv.DictReader(file)}

    def start(self, *arguments):
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                self.command(*arguments),
                env=self.env,
                cwd=self.folder,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def workers(self, number, *command):
        started = [self.start(*command or ["worker"]) for _ in range(number)]
        for worker in started:
            eventually(lambda worker=worker: "is ready" in worker.log.read_text(), 180, f"the worker of {worker.log}")
        return started

    def serve(self, port=None):
        self.url = f"http://127.0.0.1:{(port := port or free_port())}"
        process = self.start("serve", "--port", port)
        eventually(lambda: urllib.request.urlopen(f"{self.url}/healthz").read(), what=f"the server of {process.log}")
        return process

    def stop(self):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        if "db" in vars(self):
            self.db.engine.dispose()
