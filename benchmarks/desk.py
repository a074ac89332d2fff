"""Twenty reviewers at the desk, over a million photos."""

import re
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from random import Random

import httpx

from benchmarks.bench import p95_ms, seconds
from schemas.labels import Role
from tests.support.ledger import Ledger
from worker.auth.credentials import issue_token
from worker.images.preview import preview

REVIEWERS, CLAIMS_EACH = 20, 20
# Far quicker than people are: a review is planned at two minutes.
THINKING_SECONDS = (1, 5)
OTHER_PAGES = (
    *(
        "/",
        "/queue",
        "/queue?sort=-claim&page=500",
        "/claims",
        "/claims?finding=damaged&sort=farmer",
        "/claims?q=c1234",
    ),
    *("/retakes", "/watch", "/payments", "/report", "/tau", "/tau/cost", "/model", "/agreement", "/dashboard"),
    *("/activity", "/terms", "/claims.csv"),
)


def desk(bench):
    times = defaultdict(list)
    with bench.product(database_url=bench.million, broker_url=bench.servers[1].url) as product:
        ledger = Ledger(product.db, product.settings)
        tokens = [ledger.do(issue_token, ledger.user(f"reviewer{i}").name, "", "")[1] for i in range(REVIEWERS)]
        product.serve()

        def review(number):
            draw, client = (
                Random(number),
                httpx.Client(base_url=product.url, headers={"Authorization": f"Bearer {tokens[number]}"}),
            )

            def timed(name, method, path, **options):
                began, response = time.perf_counter(), client.request(method, path, **options)
                times[name].append(time.perf_counter() - began)
                assert response.status_code < 400, response.text
                return response

            time.sleep(draw.uniform(0, THINKING_SECONDS[1]))
            region = {"region": f"region {number}"} if number % 2 else {}
            for turn in range(CLAIMS_EACH):
                path = timed("next", "POST", "/next", params=region).headers["location"]
                page = timed("claim_page", "GET", path).text
                timed("similar", "GET", "/api/photos/{}/similar".format(re.search(r'data-photo="(\d+)', page)[1]))
                timed("ahead", "POST", "/api/queue/ahead", params=region)
                time.sleep(draw.uniform(*THINKING_SECONDS))
                answer = {"evidence": re.search(r'data-evidence="(\w+)', page)[1], "finding": "healthy"}
                timed("assess", "POST", f"/api{path.partition('?')[0]}/assessments", json=answer)
                if turn % 10 == number % 10:
                    timed("dashboard", "GET", "/dashboard")
                    timed("home", "GET", "/")
                    timed("queue_page", "GET", "/queue")
                    timed("search", "GET", "/claims", params={"q": f"C{draw.randrange(10**4, 10**5)}"})

        with ThreadPoolExecutor(REVIEWERS) as pool:
            list(pool.map(review, range(REVIEWERS)))
        admin = {"Authorization": f"Bearer {ledger.do(issue_token, ledger.user('admin', Role.ADMIN).name, '', '')[1]}"}
        with httpx.Client(base_url=product.url, headers=admin, timeout=600) as client:
            alone = {path: min(seconds(_fetch, client, path) for _ in range(2)) for path in OTHER_PAGES}
    previews = []
    for path in (bench.data / "eotg/photos").iterdir():
        began = time.perf_counter()
        previews.append(len(preview(path.read_bytes())))
        times["drawing_a_preview"].append(time.perf_counter() - began)
    p95 = {name: p95_ms(taken) for name, taken in times.items()}
    return {"p95_ms": p95, "seconds_alone": alone, "largest_preview_bytes": max(previews)}


def _fetch(client, path):
    client.get(path).raise_for_status()
