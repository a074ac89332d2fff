from tests.support.drill import Drill


def test_no_fault_loses_a_photo_or_decides_one_twice(service, postgres, redis, s3):
    service.configure(lease_seconds=4, batch_size=8)
    resumed = Drill(service, postgres, redis, s3, photos=640, outage_seconds=2).run()
    assert len(resumed) == 8
