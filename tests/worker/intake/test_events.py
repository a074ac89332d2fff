import json
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.errors import BadInput
from tests.support.pictures import texture
from tests.support.servers import Moto
from worker.intake.events import named_keys, receive
from worker.intake.listing import list_source
from worker.intake.sqs import poll_queue
from worker.storage.sources import parse_source


def records(key, bucket="b", name="ObjectCreated:Put"):
    return {"Records": [{"eventName": name, "s3": {"bucket": {"name": bucket}, "object": {"key": quote_plus(key)}}}]}


def in_sns(event):
    return {"Type": "Notification", "Message": json.dumps(event)}


FORMS = [
    records,
    lambda key: in_sns(records(key)),
    lambda key: {"Records": [{"body": json.dumps(in_sns(records(key)))}]},
    lambda key: {"EventName": "s3:ObjectCreated:Put", "Key": f"b/{key}", **records(key, name="s3:ObjectCreated:Put")},
    lambda key: {"detail-type": "Object Created", "detail": {"bucket": {"name": "b"}, "object": {"key": key}}},
    lambda key: {
        "detail-type": "Object Created",
        "detail": {"bucket": {"name": "b"}, "object": {"key": quote_plus(key)}},
    },
    lambda key: {"event_type": "create", "key": f"/buckets/b/{key}", "message": {}},
    lambda key: {"event_type": "create", "key": f"/buckets/b/{key}.versions/v_1", "message": {}},
]


@given(st.text("ab +%/é日=&2", min_size=1, max_size=20), st.sampled_from(FORMS))
def test_every_form_names_its_key(key, form):
    assert ("b", key) in named_keys(json.dumps(form(key)))


def test_test_events_name_nothing_and_other_bodies_are_refused():
    assert named_keys(json.dumps(in_sns({"Service": "Amazon S3", "Event": "s3:TestEvent"}))) == []
    for body in ("", "[1]", "7", '{"Records": [{"s3": 1}]}', "[" * 10**5, '{"x": 1}', json.dumps(records("\0"))):
        with pytest.raises(BadInput):
            named_keys(body)


def test_duplicates_disorder_overwrites_and_deletions_do_no_harm(product, s3):
    bucket, key = s3.new_bucket(), "in/plot 1/a+b %é.jpg"
    product.configure(s3_endpoint_url=s3.url, watch=f"s3://{bucket}/in/")

    def tell(key, name="ObjectCreated:Put"):
        return receive(product.db, product.settings, json.dumps(records(key, bucket, name)))

    s3.put(bucket, key, texture(1))
    assert [tell(key, "ObjectRemoved:Delete").new, tell(key).new, tell("in/never.jpg").new] == [1, 0, 0]
    assert [tell(other).ignored for other in ("elsewhere/a.jpg", "in/.uploads/1.jpg", "in/plot 1/", "in/a.txt")] == [
        1
    ] * 4
    s3.put(bucket, key, texture(2))
    assert tell(key).new == 1
    s3.client.delete_object(Bucket=bucket, Key=key)
    tell(key)
    assert product.sql("SELECT presence FROM photos ORDER BY id") == [("replaced",), ("removed",)]
    assert product.sql("SELECT name FROM claims") == [("plot 1",)]
    s3.put(bucket, "in/plot 1/unannounced", texture(3))
    assert list_source(product.db, product.settings, parse_source(f"s3://{bucket}/in")).new == 1


@pytest.mark.slow
def test_sqs(product, monkeypatch):
    with Moto() as aws:
        monkeypatch.setenv("AWS_ENDPOINT_URL_SQS", aws.url)
        sqs, bucket = aws.client_for("sqs"), aws.new_bucket()
        url = sqs.create_queue(QueueName="photos")["QueueUrl"]
        notify = {"QueueArn": "arn:aws:sqs:us-east-1:123456789012:photos", "Events": ["s3:ObjectCreated:*"]}
        aws.client.put_bucket_notification_configuration(
            Bucket=bucket, NotificationConfiguration={"QueueConfigurations": [notify]}
        )
        aws.put(bucket, "c 1/a+b.jpg", texture(1))
        sqs.send_message(QueueUrl=url, MessageBody="not an event")
        product.configure(s3_endpoint_url=aws.url, watch=f"s3://{bucket}", sqs_queue_url=url)
        poll_queue(product.db, product.settings, 1)
        assert product.sql("SELECT key FROM photos") == [("c 1/a+b.jpg",)]
        left = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        assert left["ApproximateNumberOfMessages"] == left["ApproximateNumberOfMessagesNotVisible"] == "0"
