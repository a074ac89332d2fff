"""Twenty reviewers at the desk, over a million photos."""

import re
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from random import Random

import httpx

from benchmarks.bench import p95_ms
from tests.support.ledger import Ledger
from worker.auth.credentials import issue_token
from worker.images.preview import preview

REVIEWERS, CLAIMS_EACH = 20, 20
# Far quicker than people are: a review is planned at two minutes.
THINKING_SECONDS = (1, 5)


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
                    timed("queue_page", "GET", "/")
                    timed("search", "GET", "/search", params={"q": f"C{draw.randrange(10**4, 10**5)}"})

        with ThreadPoolExecutor(REVIEWERS) as pool:
            list(pool.map(review, range(REVIEWERS)))
    previews = []
    for path in (bench.data / "eotg/photos").iterdir():
        began = time.perf_counter()
        previews.append(len(preview(path.read_bytes())))
        times["drawing_a_preview"].append(time.perf_counter() - began)
    return {"p95_ms": {name: p95_ms(taken) for name, taken in times.items()}, "largest_preview_bytes": max(previews)}
