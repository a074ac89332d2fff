"""Where things are. Read from CROPCLAIM_* environment variables; docs/reference.md explains each."""

from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.errors import BadInput

PREFIX = "CROPCLAIM_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("cropclaim"))
    cache: Path = Field(default_factory=lambda: user_cache_path("cropclaim"))
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    storage_url: str | None = Field(None, pattern=r"^s3://[^/]+")
    s3_endpoint_url: str | None = Field(None, pattern=r"^https?://")

    keep_photos: bool = True

    watch: Annotated[tuple[str, ...], NoDecode] = ()
    listing_seconds: int = Field(300, ge=1)
    event_secret: SecretStr | None = Field(None, min_length=16)
    sqs_queue_url: str | None = None
    alert_webhook_url: SecretStr | None = None

    default_model: Literal["field", "starter"] = "field"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    runtime: Literal["auto", "float32", "eager"] = "auto"
    batch_size: int | None = Field(None, ge=1, le=4096)
    decoders: int | None = Field(None, ge=1, le=256)
    gpu_decoders: int = Field(3, ge=0, le=32)
    recorders: int | None = Field(None, ge=0, le=64)
    lease_seconds: int = Field(20, ge=2)
    log_format: Literal["text", "json"] = "text"

    @field_validator("home", "cache")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @field_validator("watch", mode="before")
    @classmethod
    def _split(cls, sources: object) -> object:
        return [s.strip() for s in sources.split(",") if s.strip()] if isinstance(sources, str) else sources

    @model_validator(mode="after")
    def _workers_share_a_database(self) -> Self:
        if self.broker_url and not self.database_url:
            raise ValueError("CROPCLAIM_BROKER_URL needs CROPCLAIM_DATABASE_URL: workers share one Postgres")
        if self.broker_url and not all(source.startswith("s3://") for source in self.watch):
            raise ValueError("With a broker, CROPCLAIM_WATCH can name only s3:// sources: workers share no folder")
        return self


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        where = f"{PREFIX}{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise BadInput(f"{where}{first['msg'].removeprefix('Value error, ')}.") from None
