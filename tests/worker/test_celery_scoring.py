import csv
import json
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.pictures import plot, write
from tests.support.product import SHARED, Product

SAME = ("claim", "outcome", "reason", "crop", "condition", "route", "p_damaged", "model")


def through_two_workers(service, s3, cache, folder, *model):
    """Checks that the bucket gives what the folder gives, and returns the rows."""
    bucket = s3.new_bucket()
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda path: s3.put(bucket, f"in/{path.relative_to(folder)}", path.read_bytes()), folder.rglob("*.*")
            )
        )
    service.configure(batch_size=4, log_format="json")
    # Other machines: they see neither the bundle's folder nor each other's home.
    with Product(service.folder / "far", cache) as far, Product(service.folder / "embedded", cache) as embedded:
        far.env = service.env | {"CROPCLAIM_HOME": str(far.folder)}
        # The second commits through a pool, as a GPU worker does.
        workers = far.workers(1) + far.configure(recorders=1).workers(1)
        rows = service.score(f"s3://{bucket}/in", *model)
        for worker in workers:
            worker.send_signal(signal.SIGTERM)
        assert [worker.wait(60) for worker in workers] == [0, 0]
        logged = [[json.loads(line) for line in w.log.read_text().splitlines() if "photo_id" in line] for w in workers]
        expected = embedded.score(folder, *model)
    assert all(logged) and sum(map(len, logged)) == service.count("decisions") == len(rows)
    assert {name: [row[c] for c in SAME] for name, row in rows.items()} == {
        name: [row[c] for c in SAME] for name, row in expected.items()
    }
    return rows


def test_two_workers_decide_as_the_embedded_run_does(service, s3, cache, tiny, tmp_path):
    files = {f"c{i // 3}/{i} +%é.jpg": plot(i, ("healthy", "weeds", "drought")[i % 3]) for i in range(90)}
    rows = through_two_workers(
        service, s3, cache, write(tmp_path / "in", files | {"c0/empty.jpg": b""}), "--model", tiny
    )
    assert {"healthy", "damaged", "unreadable"} <= {row["outcome"] for row in rows.values()}


def test_the_public_test_photos_meet_their_targets_through_two_workers(service, s3, cache, shared, tmp_path):
    with (shared / "photos.csv").open() as file:
        truth = {row["path"]: row for row in csv.DictReader(file) if row["split"] == "test"}
    rows = through_two_workers(
        service, s3, cache, write(tmp_path / "in", {path: (shared / path).read_bytes() for path in truth})
    )
    covered = {"apple", "maize", "grape", "potato", "tomato", "bean"}

    def share(test, chosen):
        hits = [test(rows[path], row) for path, row in truth.items() if chosen(row)]
        return sum(hits) / len(hits)

    def right(got, row):
        return got["outcome"] in ("healthy", "damaged") and (got["crop"], got["condition"]) == (
            row["crop"],
            row["condition"],
        )

    def healthy(got, _):
        return got["outcome"] == "healthy"

    for source, least in (("plantvillage", 0.88), ("ibean", 0.88), ("plantdoc", 0.42)):
        assert share(right, lambda row, source=source: row["source"] == source and row["crop"] in covered) >= least
    assert share(healthy, lambda row: row["crop"] in covered and row["condition"] != "healthy") <= 0.05
    assert share(healthy, lambda row: row["crop"] in covered and row["condition"] == "healthy") >= 0.8
    assert share(healthy, lambda row: row["source"] in ("eotg", "nonplant") and row["condition"] != "healthy") == 0
    assert share(healthy, lambda row: row["crop"] not in {*covered, ""} and row["condition"] != "healthy") <= 0.05
    assert share(lambda got, _: bool(got["p_damaged"]), lambda row: row["source"] == "eotg") == 1


def test_workers_on_other_machines_score_plots_with_the_default_bundle(service, s3, cache, field, tmp_path):
    """The real claim photos where they are at hand, and otherwise drawn ones."""
    real = {path.name: path.read_bytes() for path in SHARED.glob("eotg/photos/*")}
    files = real or {f"c{i // 3}/{i}.jpg": plot(i, ("healthy", "weeds", "drought")[i % 3]) for i in range(24)}
    service.configure(default_model="field").run("model", "list")
    rows = through_two_workers(service, s3, cache, write(tmp_path / "in", files), "--model", "field")
    assert {(row["route"], row["model"]) for row in rows.values()} == {("described", field.name)}
