import ssl

import pytest
from celery import Celery

from schemas.settings import Settings
from worker.broker import connection_options


@pytest.mark.parametrize(("query", "expected"), [("", ssl.CERT_REQUIRED), ("?ssl_cert_reqs=none", ssl.CERT_NONE)])
def test_tls_certificates_are_checked_unless_the_url_says_otherwise(query, expected):
    settings = Settings(database_url="postgresql://localhost/x", broker_url=f"rediss://localhost:1/0{query}")
    app = Celery(set_as_current=False, config_source=connection_options(settings))
    assert app.connection_for_write().ssl["ssl_cert_reqs"] == app.backend.connparams["ssl_cert_reqs"] == expected
