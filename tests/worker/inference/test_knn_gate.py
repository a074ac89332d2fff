import numpy as np

from worker.inference.knn_gate import KnnGate


def test_novelty_judges_a_distance_by_its_neighbourhood():
    draw, (tight, loose) = np.random.default_rng(0), 60 * np.eye(2, 64)

    def around(centre, spread, count=200):
        return centre + spread * draw.standard_normal((count, 64))

    knn_gate = KnnGate(np.concatenate([around(tight, 1), around(loose, 4)]).round().astype(np.int8), 5)
    (near, strange), (far, usual) = knn_gate.measure(around(tight, 3, 20)), knn_gate.measure(around(loose, 4, 20))
    assert near.max() < far.min() and strange.min() > 2 > usual.max()
