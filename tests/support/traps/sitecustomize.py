"""Lets tests plant a photo that kills the decoder, and see any attempt to reach a network. No product code knows."""

import errno
import os
import signal
import sys

if os.environ.get("TRAP_POISON"):
    from PIL import Image

    real_open = Image.open

    def open_or_crash(file, *args, **options):
        if hasattr(file, "getvalue") and file.getvalue().endswith(b"POISON"):
            os.kill(os.getpid(), signal.SIGSEGV)
        return real_open(file, *args, **options)

    Image.open = open_or_crash

if log := os.environ.get("TRAP_NETWORK"):

    def refuse(event, arguments):
        is_lookup = event in ("socket.getaddrinfo", "socket.gethostbyname", "urllib.Request")
        if is_lookup or (event == "socket.connect" and isinstance(arguments[1], tuple)):
            with open(log, "a") as file:  # noqa: PTH123
                print(event, arguments, file=file)
            raise OSError("The tests allow no network here.")

    sys.addaudithook(refuse)


if os.environ.get("TRAP_FULL_DISK"):

    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    os.fsync = full_disk
