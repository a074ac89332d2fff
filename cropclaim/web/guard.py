"""Stands before every route: who is asking comes first, then how much they send. Also sets the security headers."""

import base64
import hmac
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from schemas import limits
from schemas.errors import Unavailable
from schemas.settings import Settings
from worker.auth.credentials import holder
from worker.auth.roles import User
from worker.auth.users import SESSION, TOKEN
from worker.db.database import Database

COOKIE = "cropclaim_session"
OPEN = ("/healthz", "/sign-in", "/openapi.json")
ASSETS = "/static/"
EVENTS, UPLOADS = "/events", "/api/uploads"
NOT_PAGES = ("/api", "/photos", "/metrics", ASSETS, EVENTS)
SAFE_METHODS = ("GET", "HEAD")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", "sha256").hexdigest()


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def is_scripted(request: Request) -> bool:
    """Whether a form was sent by the desk's script, which shows what is wrong beside each field."""
    return "x-scripted-form" in request.headers


class Guard:
    def __init__(self, app: ASGIApp, db: Database, settings: Settings) -> None:
        self.app, self.db, self.settings = app, db, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        most, received = limits.UPLOAD_BYTES if scope["path"] == UPLOADS else limits.REQUEST_BYTES, 0
        too_large = f"The request is larger than {most // limits.MB} MB."

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise HTTPException(413, too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
                # A script cannot read where a redirect leads, and following it would use up the next page's notice.
                if message["status"] == 303 and is_scripted(request):
                    message["status"] = 200
            await send(message)

        request = Request(scope)
        try:
            refusal = await self._admit(request)
        except Unavailable:
            refusal = _refuse(503, "The database cannot be reached. Try again in a moment.")
        if not refusal and int(request.headers.get("content-length", 0)) > most:
            refusal = _refuse(413, too_large)
        return await (refusal or self.app)(scope, counted, with_headers)

    async def _admit(self, request: Request) -> Response | None:
        path = request.scope["path"]
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        bearer = credential.strip() if scheme.lower() == "bearer" else ""
        request.state.user, request.state.session = None, None
        if path == EVENTS:
            # SNS can only send a secret as the password in its URL, and EventBridge as a header of its own.
            given = bearer or request.headers.get("x-event-secret") or _basic_password(scheme, credential)
            secret = self.settings.event_secret
            return None if secret and same_secret(given, secret.get_secret_value()) else _unauthorised("Basic")
        if path not in OPEN and not path.startswith(ASSETS):
            request.state.session = None if bearer else request.cookies.get(COOKIE)
            if presented := bearer or request.state.session:
                request.state.user = await run_in_threadpool(self._holder, presented, TOKEN if bearer else SESSION)
            if not request.state.user and path.startswith(NOT_PAGES):
                return _unauthorised("Bearer")
            if not request.state.user:
                back = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
                return RedirectResponse(f"/sign-in?then={quote(back)}", 303)
        # Sign-in has no session to tie a CSRF token to, so it relies on this alone.
        if request.method not in SAFE_METHODS and request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return _refuse(403, "Requests from other sites are refused.")
        return None

    def _holder(self, secret: str, kind: str) -> User | None:
        with self.db.read() as connection:
            return holder(connection, secret, kind)


def _basic_password(scheme: str, credential: str) -> str:
    try:
        return base64.b64decode(credential).decode().partition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""


def _refuse(status: int, why: str) -> Response:
    return JSONResponse({"detail": why}, status)


def _unauthorised(scheme: str) -> Response:
    return JSONResponse(
        {"detail": "Sign in, or send a valid token."}, 401, {"WWW-Authenticate": f'{scheme} realm="cropclaim"'}
    )
