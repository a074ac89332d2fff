import sqlalchemy as sa

from schemas.tables import metadata
from tests.support.ledger import Ledger
from tests.support.pictures import plot, write
from tests.support.product import Product


def test_moving_to_postgres_loses_nothing(product, postgres, tmp_path, cache):
    product.score(write(tmp_path / "in", {"c/1.jpg": plot(1)}))
    ledger = Ledger(product.db, product.settings)
    ledger.certify(ledger.user("a"))
    product.run("pay", "batch.csv")
    with Product(product.folder, cache, database_url=postgres.new_database()) as moved:
        moved.run("migrate", "--from-embedded")
        with product.db.read() as old, moved.db.read() as new:
            for table in metadata.sorted_tables:
                query = sa.select(table).order_by(*table.primary_key)
                assert new.execute(query).all() == old.execute(query).all(), table.name
        assert "not empty" in moved.refusal("migrate", "--from-embedded")
        moved.score(write(tmp_path / "in", {"c/2.jpg": plot(2)}))
        assert moved.summary["scored"] == 1 and moved.json("tau", "show")["certified"]
