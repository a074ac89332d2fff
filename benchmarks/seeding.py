"""Fills Postgres with a synthetic programme: four photos a claim, 40% of claims queued and the rest assessed."""

import io

import numpy as np
import sqlalchemy as sa

from tests.support.pictures import opened, texture
from worker.images.fingerprint import CODE_WIDTH, fingerprint
from worker.policy.registry import active_bundle

STATEMENTS = """
INSERT INTO users (name, role, password_hash, disabled, created_at) VALUES ('seed', 'agronomist', '', false, now());
INSERT INTO claims (key, name, search_name, search_text, source, tie, created_at, region, insured_crop, crop,
    declared_complete, erased, status, reason, photos, score, flags, evidence, blind, drawn_at, refreshed_at,
    assessment_id)
  SELECT 'c' || i, 'C' || i, 'c' || i, ' c' || i || ' ' || md5(i::text) || ' ', 'seed', 'manifest',
    now() - (:claims - i) * :span / :claims, 'region ' || i % 20,
    'maize', 'maize', true, false, CASE WHEN i > 0.6 * :claims THEN 'in_review' ELSE 'assessed' END,
    CASE WHEN i > 0.6 * :claims THEN 'damage' ELSE 'assessed' END, 4, random(), '', '', false, now(), now(),
    CASE WHEN i <= 0.6 * :claims THEN i END
  FROM generate_series(1, :claims) i;
INSERT INTO photos (bucket, key, version, name, size, presence, received_at, claim_id, tie, state, fresh, attempts,
    round, decision_id, flags, sha256, kept_in)
  SELECT 's3://seed', 'C' || (i + 3) / 4 || '/' || i || '.jpg', 'v', i || '.jpg', 9, 'present',
    now() - (4 * :claims - i) * :span / (4 * :claims), (i + 3) / 4, 'manifest', 'decided', false, 1, 1, i, '',
    md5(i::text) || md5(i::text), 'home'
  FROM generate_series(1, 4 * :claims) i;
INSERT INTO decisions (photo_id, round, decided_at, sha256, bundle, runtime, tau, outcome, reason, route, p_damaged,
    crop, condition, confidence, crop_confidence, energy, knn_distance, conditions, embedding)
  SELECT id, 1, received_at, md5(key) || md5(name), :bundle, 'seed', 0.2, 'damaged', 'The Expert sees rust.', 'adapter',
    random(), 'maize', 'rust', 0.9, 0.9, -4, 0.1, '{"rust": 1}', decode(repeat(md5(key), 6), 'hex')
  FROM photos ORDER BY id;
INSERT INTO expert_load
  SELECT date_trunc('hour', decided_at), 'maize', :bundle, count(*), count(*), 0, 0, 0, 0, count(*)
  FROM decisions GROUP BY 1;
INSERT INTO claim_events (claim_id, at, status, reason) SELECT id, created_at, status, reason FROM claims;
INSERT INTO review_queue (claim_id, task, reason, queued_at, deadline, rank, ready, region, crop, reserved)
  SELECT id, 'review', reason, created_at, created_at::date + 7, random(), true, region, crop, false
  FROM claims WHERE status = 'in_review';
INSERT INTO audits (claim_id, drawn_at, share, bundle, score, covered_score, uncovered_perils, crop,
    single_photo, region)
  SELECT id, created_at, 0.1, :bundle, score, score, 'weeds', crop, false, region
  FROM claims WHERE status = 'assessed' AND id % 10 = 0 ORDER BY id;
INSERT INTO assessments (claim_id, user_id, at, task, blind, evidence, wants_second_opinion, finding, cause,
    photo_labels, photo_ids)
  SELECT id, 1, created_at, 'review', id % 10 = 0, '', false,
    CASE WHEN random() < score THEN 'damaged' ELSE 'healthy' END,
    'rust', '{}', json_build_array(4 * id - 3, 4 * id - 2, 4 * id - 1, 4 * id)
  FROM claims WHERE status = 'assessed' ORDER BY id
"""


def random_codes(number, seed=0):
    """Spread about as real photos' codes are."""
    return (np.random.default_rng(seed).normal(size=(number, CODE_WIDTH)) * np.geomspace(25, 2, CODE_WIDTH)).astype(
        "<f2"
    )


def seed_ledger(product, photos):
    values = {"claims": photos // 4, "bundle": active_bundle(product.db, product.settings)}
    thumbnail = fingerprint(opened(texture(0)).resize((8, 8))).thumbnail.hex()
    with product.db.write() as connection:
        # Skips the foreign keys' checks, which take most of the time.
        connection.execute(sa.text("SET LOCAL session_replication_role = replica"))
        for statement in STATEMENTS.replace(":span", "interval '60 days'").split(";"):
            connection.execute(sa.text(statement), values)
        for start in range(0, photos, 50_000):
            codes = enumerate(random_codes(min(50_000, photos - start), start), start + 1)
            lines = "".join(f"{photo}\t\\\\x{code.tobytes().hex()}\t\\\\x{thumbnail}\n" for photo, code in codes)
            connection.connection.cursor().copy_from(
                io.StringIO(lines), "fingerprints", columns=("photo_id", "code", "thumbnail")
            )
    with product.db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
            connection.execute(sa.text(statement))
