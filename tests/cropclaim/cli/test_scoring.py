import os
import signal
import subprocess
import sys
import zipfile

import pytest
from PIL import ImageOps

from cropclaim.demo.drawing import draw_scene
from tests.support.pictures import opened, plot, saved, texture, write
from tests.support.product import TRAPS
from tests.support.servers import eventually

ODD_NAME = "c 3/=ça+50% 日本.JPG"


@pytest.fixture
def season(tmp_path):
    good = plot(1)
    files = {
        "c1/fine.jpg": good,
        "c2/dry.jpg": plot(2, "drought"),
        ODD_NAME: plot(3, "weeds", "bean"),
        "house.png": draw_scene(9000),
    }
    bad = {"c1/empty.jpg": b"", "c1/cut.jpg": good[:5000], "c2/page.jpg": b"<html>Not found</html>"}
    litter = dict.fromkeys(
        ["c1/._fine.jpg", "__MACOSX/c1/a.jpg", "c1/Thumbs.db", ".hidden/a.jpg", "c1/notes.txt", "README"], b"x"
    )
    return write(tmp_path / "season", files | bad | litter)


def test_every_photo_gets_one_row_with_no_network(product, tiny, season, tmp_path):
    product.env |= {"PYTHONPATH": TRAPS, "TRAP_NETWORK": str(tmp_path / "network")}
    product.configure(cache=tmp_path / "cold-cache")
    rows = product.score(season, "--model", tiny)
    assert {name: (r["claim"], r["outcome"], r["crop"], r["condition"], r["route"]) for name, r in rows.items()} == {
        "c1/fine.jpg": ("c1", "healthy", "maize", "healthy", ""),
        "c2/dry.jpg": ("c2", "damaged", "maize", "drought", "adapter"),
        ODD_NAME: ("c 3", "damaged", "bean", "weeds", "adapter"),
        "house.png": ("house.png", "unrecognised", "", "", "others"),
        **{name: (name[:2], "unreadable", "", "", "") for name in ("c1/empty.jpg", "c1/cut.jpg", "c2/page.jpg")},
    }
    assert all(row["reason"] and row["model"] and row["tau"] for row in rows.values())
    assert rows["c2/dry.jpg"]["stage"] == "flowering" and int(rows["c2/dry.jpg"]["extent"]) > 30
    assert product.summary["other_files"] == 2
    assert product.sql("SELECT sum(seen), sum(routed) FROM expert_load") == [(7, 2)]
    assert not (tmp_path / "network").exists()


def test_a_second_run_scores_only_what_changed(any_database, tiny, season):
    product, model = any_database, ("--model", tiny)
    assert product.score(season / "c2", *model)["dry.jpg"]["claim"] == "dry.jpg"
    first = product.score(season, *model)
    assert (product.summary["scored"], first["c2/dry.jpg"]["claim"]) == (5, "c2")
    assert product.score(f"{season}/../season/", *model) == first and product.summary["scored"] == 0
    assert product.score(season / "c2", *model)["dry.jpg"]["claim"] == "c2"

    write(
        season,
        {"c1/cut.jpg": plot(4), "c4/copy.jpg": saved(ImageOps.mirror(opened(plot(2, "drought"))).resize((400, 300)))},
    )
    (season / "c1/empty.jpg").unlink()
    rows = product.score(season, *model)
    assert product.summary["scored"] == 2 and rows["c1/cut.jpg"]["outcome"] == "healthy" and "c1/empty.jpg" not in rows
    assert [name for name, row in rows.items() if row["flags"]] == ["c2/dry.jpg", "c4/copy.jpg"]
    assert (
        {row["model"] for row in product.score(season).values()}
        == {product.json("status")["model"]}
        != {rows[ODD_NAME]["model"]}
    )
    assert product.json("status")["received"] == 9


def test_an_odk_export_is_its_own_manifest(product, tmp_path):
    with zipfile.ZipFile(tmp_path / "form.zip", "w") as export:
        export.writestr("form.csv", "SubmissionDate,g-snap,KEY\n2026-03-01,1.jpg,uuid:a\n2026-03-01,2.jpg,uuid:b\n")
        for number in (1, 2):
            export.writestr(f"media/{number}.jpg", texture(number))
    assert [row["claim"] for row in product.score(tmp_path / "form.zip").values()] == ["uuid:a", "uuid:b"]


def test_a_photo_that_kills_the_decoder_is_quarantined_alone_and_can_be_retried(product, tmp_path):
    folder = write(tmp_path / "in", {f"c/{i}.jpg": texture(i) + b"POISON" * (i == 3) for i in range(6)})
    (folder / os.fsdecode(b"c/caf\xe9.jpg")).write_bytes(texture(9))
    product.env |= {"PYTHONPATH": TRAPS, "TRAP_POISON": "1"}
    rows = product.score(folder)
    assert [(name, row["state"]) for name, row in rows.items() if row["outcome"] == "unreadable"] == [
        ("c/3.jpg", "failed")
    ]
    del product.env["TRAP_POISON"]
    assert product.json("retry") == {"requeued": 1}
    assert {row["state"] for row in product.score(folder).values()} == {"decided"}


def test_a_killed_run_resumes_without_waiting_for_its_leases(product, tmp_path):
    folder = write(tmp_path / "in", {f"c{i % 9}/{i}.jpg": texture(i) for i in range(200)})
    run = product.configure(lease_seconds=3600, batch_size=8).start("score", folder)
    eventually(lambda: product.count("decisions"))
    run.send_signal(signal.SIGKILL)
    run.wait()
    assert product.count("photos WHERE leased_by IS NOT NULL")
    assert len(product.score(folder)) == product.count("decisions") == 200


def test_a_missing_extra_names_its_install_command(product, season):
    code = "import sys; sys.modules['torch'] = None; from cropclaim.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "score", season], env=product.env, capture_output=True, text=True
    )
    assert done.returncode == 1 and 'pip install ".[cpu]"' in done.stderr


def test_the_demo(product, season):
    assert "7 photos" in product.run("demo", season)
    shown = product.run("demo")
    assert "synthetic" in shown and "258 photos" in shown and "assessed" in shown
    assert not (product.folder / "home").exists()
