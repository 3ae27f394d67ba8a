"""Who may reach the app: the login, and what keeps other web pages from using a reviewer's browser."""

import base64
import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from .uploads import MAX_UPLOAD_BYTES


@dataclass(frozen=True)
class Access:
    """`passwords` are by reviewer's name. `is_behind_login` says that something in front of the app has one."""

    passwords: Mapping[str, str] | None = None
    is_behind_login: bool = False

    @property
    def is_open(self) -> bool:
        return not (self.passwords or self.is_behind_login)

    def check_host(self, host: str) -> None:
        if self.is_open and not is_loopback(host):
            raise ValueError(
                f"anyone who can reach {host} could read and change the verdicts; give the reviewers passwords with "
                "--users FILE, or pass --behind-login if a proxy or a private Space has a login"
            )


def read_passwords(file: Path) -> dict[str, str]:
    """From a line for each reviewer: a name, a colon and a password."""
    passwords = {}
    for number, line in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), 1):
        name, _, password = (part.strip() for part in line.partition(":"))
        if line.strip() and (not name or not password or name in passwords):
            raise ValueError(f"{file} line {number} must be a new name, a colon and a password")
        if name:
            passwords[name] = password
    if not passwords:
        raise ValueError(f"{file} names no reviewer")
    return passwords


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Refuses a request, or passes it on with the logged-in name as `state.login`."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        login = self._login(headers)
        if refusal := self._refusal(scope, headers, login):
            status, message = refusal
            challenge = {"WWW-Authenticate": 'Basic realm="Review", charset="UTF-8"'} if status == 401 else None
            return await JSONResponse({"error": message}, status, challenge)(scope, receive, send)
        scope.setdefault("state", {})["login"] = login
        await self.app(scope, receive, send)

    def _refusal(self, scope: Scope, headers: Headers, login: str | None) -> tuple[int, str] | None:
        # A web page can point its own name at this machine.
        if self.access.is_open and not is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or ""):
            return 403, "without a login, the app answers only as localhost; see --users and --behind-login"
        if self.access.passwords and not login:
            return 401, "log in with your name and password"
        if scope.get("method") not in ("GET", "HEAD") and _is_from_another_site(headers):
            return 403, "another site's page may not call the app"
        if "transfer-encoding" in headers and "content-length" not in headers and scope["path"].startswith("/api/"):
            return 411, "a request must state its length"
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES and scope["path"] != "/gradio_api/upload":
            return 413, f"an upload has at most {MAX_UPLOAD_BYTES // 2**20} MB"
        return None

    def _login(self, headers: Headers) -> str | None:
        scheme, _, encoded = headers.get("authorization", "").partition(" ")
        try:
            name, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            return None
        known = (self.access.passwords or {}).get(name)
        is_right = known is not None and hmac.compare_digest(known.encode(), password.encode())
        return name if scheme.lower() == "basic" and is_right else None


def _is_from_another_site(headers: Headers) -> bool:
    """Browsers say so themselves over HTTPS and on localhost. Elsewhere they name the page's origin."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    hosts = (headers.get("host"), headers.get("x-forwarded-host"))
    return "origin" in headers and urlsplit(headers["origin"]).netloc not in hosts
