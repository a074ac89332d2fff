import shutil

from PIL import ImageOps

from tests.support.pictures import opened, plot, saved, write


def test_a_pack_has_photos_whose_files_are_gone(product):
    product.score(folder := write(product.folder / "in", {"c/1.jpg": plot(1)}))
    shutil.rmtree(folder)
    product.run("explain", "c", "--pack", "pack.zip")
    assert "1 of 1 photos" in product.run("verify", "pack.zip")


def test_a_pack_that_lacks_a_photo_is_not_passed(product):
    product.configure(keep_photos=False).score(folder := write(product.folder / "in", {"c/1.jpg": plot(1)}))
    shutil.rmtree(folder)
    assert "incomplete" in product.run("explain", "c", "--pack", "pack.zip")
    assert "incomplete" in product.refusal("verify", "pack.zip")


def test_ten_copies_in_one_claim_do_not_hide_reuse(product):
    product.score(write(product.folder / "in", {"honest/1.jpg": plot(1)}))
    mirrored = ImageOps.mirror(opened(plot(1))).resize((400, 300))
    rows = product.score(
        write(product.folder / "in", {f"copy/{i}.jpg": saved(mirrored, quality=80 + i) for i in range(10)})
    )
    assert rows["honest/1.jpg"]["flags"] == "reused"
