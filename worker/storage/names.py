"""What a file's name says about it."""

import mimetypes
import posixpath
import re
import unicodedata

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp"),
    *(".heic", ".heif", ".hif", ".avif", ".tif", ".tiff", ".bmp", ".gif"),
)
LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "system volume information"}
UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".crdownload", ".filepart")
PHOTO_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyp(hei[cxms]|m[is]f1|avi[fs])", re.DOTALL)
NAMESAKE = re.compile(r" \(namesake [0-9a-f]{8}\)")
EOTG_PLOT = re.compile(r"L\d+F\d+C\d+S(\d+)[IR]p|\d+_(?:initial|repeat)_\d+_(\d+)_", re.IGNORECASE)


def is_litter(path: str) -> bool:
    """Whether a path, relative to its source, is something that an operating system or a copy in progress left."""
    parts = path.casefold().split("/")
    return parts[-1].endswith(UNFINISHED_SUFFIXES) or any(part.startswith(".") or part in LITTER for part in parts)


def is_photo_name(path: str) -> bool:
    return path.casefold().endswith(PHOTO_SUFFIXES)


def is_table_name(path: str) -> bool:
    return path.casefold().endswith((".csv", ".tsv", ".tab", ".xlsx", ".xls"))


def has_no_known_type(path: str) -> bool:
    """Whether a file's suffix says nothing about it.

    Upload apps often name a photo by a bare id. Only its first bytes can tell what it is.
    """
    return mimetypes.types_map.get(posixpath.splitext(path)[1].lower()) in (None, "application/octet-stream")


def comparable(path: str) -> str:
    """A path as people and operating systems respell it: letter case, composed accents, backslashes."""
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/")


def file_name(path: str) -> str:
    """The form in which file names are matched. Like a survey server, it drops punctuation and puts _ for spaces."""
    return re.sub(r"[^-\w.]", "", NAMESAKE.sub("", posixpath.basename(comparable(path))).replace(" ", "_"))


def as_namesake(path: str, checksum: str) -> str:
    """A path of its own for one of several files that share one. `file_name` still takes them for namesakes."""
    return f" (namesake {checksum})".join(posixpath.splitext(path))


def eotg_plot(path: str) -> str | None:
    """The plot in an Eyes on the Ground file name, spelled as that data set's tables spell it."""
    found = EOTG_PLOT.match(file_name(path))
    return str(int(found[1] or found[2])) if found else None
