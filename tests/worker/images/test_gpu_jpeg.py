"""TorchCodec's CPU decoder stands in for nvJPEG. Everything around it is the code that a GPU worker runs."""

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

from schemas.settings import Settings
from tests.support.pictures import opened, saved, texture, write
from worker.scoring.pools import fetching
from worker.scoring.pools.gpu_share import GpuShare
from worker.scoring.pools.processes import SPAWN
from worker.storage.folder import FolderBucket
from worker.storage.sources import FOLDER


@pytest.fixture(scope="module")
def large():
    return opened(texture(0, (2201, 1503)))


@pytest.fixture
def open_files(tmp_path, monkeypatch):
    monkeypatch.setattr("worker.scoring.pools.gpu_share.limit_memory", lambda _: None)

    def run(files, device, seats=1):
        monkeypatch.setattr(fetching, "GPU_SHARE", share := GpuShare())
        share.seats = SPAWN.Semaphore(seats)
        write(tmp_path, {f"{i}.jpg": data for i, data in enumerate(files)})
        found = sorted(FolderBucket().files(f"{tmp_path}/"), key=lambda file: file.key)
        addresses = [fetching.Address(FOLDER, file.key, file.version, file.size) for file in found]
        return fetching.fetch_and_load(Settings(), addresses, [224], device)

    return run


def test_it_gives_what_pillow_gives_and_leaves_odd_files_to_it(large, open_files):
    (exif := Image.Exif())[Base.Orientation] = 6
    whole = saved(large)
    files = [whole, saved(large, exif=exif), saved(large, progressive=True), whole[:-9000], texture(1)]
    shared, alone = open_files(files, "cpu"), open_files(files, None)
    assert [photo.decoded_on_gpu for photo in shared] == [True, True, False, False, False]
    assert [(photo.verdict, photo.sha256) for photo in shared] == [(photo.verdict, photo.sha256) for photo in alone]
    assert "cut off" in shared[3].verdict.reason
    for row in (0, 1):
        assert np.abs(shared[row].views[0].astype(int) - alone[row].views[0]).mean() < 1


@pytest.mark.parametrize(("device", "seats"), [("cpu", 0), ("cuda:99", 1)])
def test_without_a_seat_or_a_working_gpu_pillow_decodes(large, open_files, device, seats):
    photos = open_files([saved(large)] * 3, device, seats)
    assert all(photo.views and not photo.decoded_on_gpu for photo in photos)
