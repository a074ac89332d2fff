"""The database's tables. A test holds the migrated schema against them."""

from schemas.tables import access, claims, governance, ledger, payments, uploads
from schemas.tables.base import metadata

__all__ = ["access", "claims", "governance", "ledger", "metadata", "payments", "uploads"]
