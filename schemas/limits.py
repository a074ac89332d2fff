"""Sizes past which input is refused. docs/limits.md lists them for users."""

MB = 1024 * 1024

PHOTO_BYTES = 64 * MB
# JPEG decodes at reduced scale. Other formats are held whole in memory, so they get less.
JPEG_PIXELS = 210_000_000
PHOTO_PIXELS = 110_000_000
DECODER_MEMORY_BYTES = 3072 * MB
# CUDA reserves far more than it uses.
GPU_DECODER_MEMORY_BYTES = 32 * 1024 * MB

ARCHIVE_BYTES = 200 * 1024 * MB
ARCHIVE_FILES = 500_000
KEY_BYTES = 1024

TABLE_BYTES = 256 * MB
TABLE_ROWS = 1_000_000
TABLE_COLUMNS = 2_000
NAME_CHARACTERS = 200

UPLOAD_BYTES = 1024 * MB
UPLOAD_FILES = 5_000
REQUEST_BYTES = 4 * MB
