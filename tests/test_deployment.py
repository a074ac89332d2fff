"""No container engine is needed: the compose file's own commands and settings run as plain processes."""

import json
import re
import subprocess
import sys
import sysconfig
import urllib.request
import zipfile

import httpx
import pytest

from tests.support.pictures import plot, write
from tests.support.product import Product
from tests.support.servers import ROOT, compose_services, eventually, free_port, program

pytestmark = pytest.mark.slow


def test_the_compose_file(product):
    product.run("secrets", "secrets.env")
    assert "already exists" in product.refusal("secrets", "secrets.env")
    assert (product.folder / "secrets.env").stat().st_mode & 0o077 == 0
    services = compose_services()
    assert sorted(port for service in services.values() for port in service.get("ports", [])) == [
        "127.0.0.1:8000:8000",
        "127.0.0.1:8333:8333",
    ]
    assert all(
        service["image"].partition(":")[2][0].isdigit()
        and ("user" in service or service["image"].startswith("cropclaim:"))
        for service in services.values()
    )
    built = [service["image"] for service in services.values() if "build" in service]
    assert sorted(built) == sorted({one["image"] for one in services.values() if one["image"].startswith("cropclaim:")})
    assert all("healthcheck" in service for name, service in services.items() if name != "migrate")
    if compose := program("docker-compose", required=False):
        command = [
            compose,
            "--env-file",
            product.folder / "secrets.env",
            "--profile",
            "gpu",
            "config",
            "--format",
            "json",
        ]
        assert json.loads(subprocess.check_output(command, cwd=ROOT))["services"].keys() == services.keys()


def test_the_deployment_as_plain_processes_and_its_restore(product, postgres, redis, s3, cache):
    services = compose_services()
    product.env |= services["worker"]["environment"]
    product.on(postgres, redis, s3, default_model="starter", listing_seconds=3600 if s3.sends_events else 1)
    product.run(*services["migrate"]["command"])
    product.serve(s3.web_port)
    assert product.attempt(*services["worker"]["healthcheck"]["test"][2:]).returncode == 1
    product.workers(1)
    product.start(*services["beat"]["command"])
    eventually(
        lambda: product.count("job_runs WHERE job LIKE 'list%' AND finished_at IS NOT NULL"), what="the first listing"
    )
    product.run(*services["worker"]["healthcheck"]["test"][2:])
    assert all(check["ok"] for check in eventually(lambda: product.json("doctor"), what="every job"))

    s3.put("claims", "Plot 7/a+b%.jpg", plot(1))
    eventually(lambda: product.count("decisions") == 1, what="the event's photo")
    assert httpx.post(f"{product.url}/events", json={}).status_code == 401
    assert not s3.sends_events or httpx.get(f"{s3.url}/claims/").status_code == 403
    product.run("users", "add", "system")
    token = {"Authorization": f"Bearer {product.run('users', 'token', 'system').strip()}"}
    httpx.post(
        f"{product.url}/api/uploads",
        headers=token,
        files={"files": ("x.jpg", plot(2))},
        data={"claim": "U1", "farmer": "F"},
    ).raise_for_status()
    eventually(
        lambda: 'cropclaim_photos{state="decided"} 2.0' in httpx.get(f"{product.url}/metrics", headers=token).text
    )
    product.stop()
    secrets = [value for name, value in product.env.items() if "SECRET" in name]
    assert not any(secret in process.log.read_text() for secret in secrets for process in product.processes)

    dump = subprocess.check_output([program("pg_dump"), "--format=custom", product.env["CROPCLAIM_DATABASE_URL"]])
    with Product(product.folder / "restored", cache) as restored:
        restored.env = product.env | {
            "CROPCLAIM_DATABASE_URL": postgres.new_database(),
            "CROPCLAIM_HOME": str(restored.folder),
        }
        subprocess.run(
            [
                program("pg_restore"),
                "--exit-on-error",
                "--no-owner",
                "--dbname",
                restored.env["CROPCLAIM_DATABASE_URL"],
            ],
            input=dump,
            check=True,
        )
        assert restored.run("export") == product.run("export")
        assert "the same" in restored.run("explain", "Plot 7", "--replay")
        restored.run("erase", "--farmer", "F", "--yes")
    assert s3.client.list_objects_v2(Bucket="cropclaim", Prefix="photos/")["KeyCount"] == 1


def test_the_wheel_works_outside_the_checkout(product, tmp_path):
    """Its dependencies are borrowed from this environment, which saves installing torch twice."""
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT],
        check=True,
        capture_output=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    starter = [entry for entry in zipfile.ZipFile(wheel).infolist() if "inference/starter/" in entry.filename]
    assert len(starter) == 3 and sum(entry.file_size for entry in starter) <= 25_000_000
    heads = [entry for entry in zipfile.ZipFile(wheel).infolist() if "inference/field/" in entry.filename]
    assert len(heads) == 3 and sum(entry.file_size for entry in heads) <= 15_000_000
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", wheel], check=True
    )
    (site,) = (tmp_path / "env/lib").glob("*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    product.command = lambda *arguments: [tmp_path / "env/bin/cropclaim", *map(str, arguments)]
    where = subprocess.check_output([python, "-c", "import worker; print(worker.__file__)"], cwd=tmp_path, text=True)
    assert where.startswith(str(site))

    product.run("migrate")
    assert product.score(write(tmp_path / "in", {"c/1.jpg": plot(1)}))["c/1.jpg"]["state"] == "decided"
    product.run("explain", "c", "--pack", "pack.zip")
    product.serve(free_port())
    page = urllib.request.urlopen(f"{product.url}/sign-in").read().decode()
    style = re.search(r'href="(/static/[^"]+\.css)"', page)[1]
    assert urllib.request.urlopen(product.url + style).headers.get_content_type() == "text/css"
