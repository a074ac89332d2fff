"""The command line. Commands import what they need when they run, so that --help starts at once."""

import gc
import sys

from schemas.errors import CropclaimError


def main() -> None:
    # Imported here because every decoder process imports this module again.
    from cropclaim.cli.commands import app

    # An import holds millions of small objects, and the default has the collector walk them again and again.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="cropclaim")
    except CropclaimError as error:
        sys.exit(f"Error: {' '.join(str(error).split())}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
