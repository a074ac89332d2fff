"""The desk's cookies. They are Secure unless the desk is used over plain HTTP on this very machine."""

import ipaddress
from urllib.parse import urlsplit

from fastapi import Request, Response


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int | None = None) -> None:
    addresses = (str(request.base_url), request.headers.get("origin") or str(request.base_url))
    is_local = all(address.startswith("http:") and _is_loopback(address) for address in addresses)
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=not is_local)


def would_lose_cookies(request: Request) -> bool:
    """Whether the browser says that it came over plain HTTP from elsewhere, where it keeps no Secure cookie."""
    origin = request.headers.get("origin", "")
    return origin.startswith("http:") and not _is_loopback(origin)


def _is_loopback(address: str) -> bool:
    try:
        host = urlsplit(address).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
