"""Which bundle a new ledger gets, and what that downloads."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.pictures import texture, write
from tests.support.product import TRAPS
from tests.support.servers import free_port
from worker.inference.bundle import STARTER, load_bundle
from worker.inference.hub import REVISION


@pytest.fixture
def new_user(product, tmp_path):
    """With nothing downloaded, and with a hub that is down."""
    product.env = {name: value for name, value in product.env.items() if not name.startswith("HF_")}
    product.env |= {"HF_HOME": str(tmp_path / "hub"), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    return product.configure(default_model="field", cache=tmp_path / "own-cache")


@pytest.fixture
def wrong_hub():
    """Serves the wrong bytes for every file, and keeps the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers))
            self.send_response(200)
            for name, value in {"Content-Length": "5", "ETag": '"abc"', "X-Repo-Commit": REVISION}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"wrong")

    with ThreadingHTTPServer(("127.0.0.1", free_port()), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_without_the_hub_one_line_says_so_and_the_starter_is_used(new_user):
    done = new_user.attempt("model", "list")
    (line,) = done.stderr.splitlines()
    assert "Cannot download" in line and "Using the starter" in line and load_bundle(STARTER).name in done.stdout
    assert new_user.attempt("model", "list").stderr == ""
    assert "Cannot download" in new_user.refusal("model", "promote", "field")


def test_a_download_is_pinned_and_says_nothing_of_the_user(new_user, wrong_hub):
    new_user.env["HF_ENDPOINT"], requests = wrong_hub
    new_user.env["HF_TOKEN"] = "hf_private"
    done = new_user.attempt("model", "promote", "field")
    assert done.returncode == 1 and "does not match its pinned hash" in done.stderr and not new_user.count("bundles")
    assert {path.rpartition("/resolve/")[2] for path, _ in requests} == {f"{REVISION}/model.safetensors"}
    assert not any("Authorization" in headers or "torch" in headers["User-Agent"] for _, headers in requests)


@pytest.mark.parametrize("how", ["option", "setting", "promotion"])
def test_asking_for_the_starter_downloads_nothing_then_or_later(new_user, tmp_path, cache, how):
    new_user.env |= {"PYTHONPATH": TRAPS, "TRAP_NETWORK": str(tmp_path / "network")}
    new_user.configure(cache=cache, default_model="starter" if how == "setting" else "field")
    folder = write(tmp_path / "in", {"c/1.jpg": texture(1)})
    first = {"option": ("score", folder, "--model", "starter"), "promotion": ("model", "promote", "starter")}
    new_user.run(*first.get(how, ("model", "list")))
    assert new_user.score(folder)["c/1.jpg"]["model"] == load_bundle(STARTER).name
    assert not (tmp_path / "network").exists()
