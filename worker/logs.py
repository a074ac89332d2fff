"""Logging to standard error, as text or as one JSON object a line."""

import logging

from pythonjsonlogger.json import JsonFormatter

OWN_PACKAGES = ("cropclaim", "training", "worker")


def configure_logs(log_format: str, service: bool = False, file: str | None = None) -> None:
    """Sets up logging. A service stamps its lines, and in JSON gives one to each decision and change of status."""
    handler = logging.FileHandler(file) if file else logging.StreamHandler()
    if log_format == "json":
        handler.addFilter(_add_level)
        handler.setFormatter(
            JsonFormatter(
                ["level", "name", "message"], rename_fields={"name": "logger", "exc_info": "error"}, timestamp="at"
            )
        )
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s" if service else "%(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(log_format == "json")
    for name in OWN_PACKAGES:
        logging.getLogger(name).setLevel(logging.DEBUG if service and log_format == "json" else logging.INFO)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


def _add_level(record: logging.LogRecord) -> bool:
    record.level = record.levelname.lower()
    return True
