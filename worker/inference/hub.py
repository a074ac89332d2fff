"""Downloads SigLIP 2 from huggingface.co. Nothing is sent but the requests for its files."""

import hashlib
import logging
import os
from pathlib import Path

from schemas.errors import Unavailable

log = logging.getLogger(__name__)

REPOSITORY, REVISION = "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
CHECKPOINT, VOCABULARY = "model.safetensors", "tokenizer.json"
SHA256 = {
    CHECKPOINT: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    VOCABULARY: "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
}


def download(name: str) -> Path:
    """The file in Hugging Face's own cache, checked against its pinned hash."""
    # huggingface_hub reads this when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    if not isinstance(path := hub.try_to_load_from_cache(REPOSITORY, name, revision=REVISION), str):
        try:
            # Asked first because it fails at once without a network, where a download retries for half a minute.
            size = hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, name, revision=REVISION), token=False).size
            log.info("Downloading SigLIP 2's %s (%.0f MB), once.", name, (size or 0) / 1e6)
            path = hub.hf_hub_download(REPOSITORY, name, revision=REVISION, token=False)
        except Exception as error:  # The hub, its HTTP client and its storage client each raise their own kinds.
            cause = str(error).strip().partition("\n")[0][:120] or type(error).__name__
            raise Unavailable(f"Cannot download {REPOSITORY} from huggingface.co ({cause}).") from error
    with Path(path).open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != SHA256[name]:
            raise Unavailable(f"{path} does not match its pinned hash. Delete {Path(path).resolve()} and try again.")
    return Path(path)
