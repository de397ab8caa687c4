"""Who may use the API."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from ._loopback import is_loopback
from ._settings import TOKEN

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def refusal(request: Request, token: str) -> HTTPException | None:
    """Return why the caller is not an owner, or None if it is one."""
    if not token:
        if fault := _foreign_sign(request):
            return HTTPException(403, f"{fault}. To allow that, set {TOKEN.key}.")
        return None
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if matches and scheme.lower() == "bearer":
        return None
    problem = "this route needs the API token, as 'Authorization: Bearer TOKEN'"
    return HTTPException(401, problem, headers={"WWW-Authenticate": "Bearer"})


def _foreign_sign(request: Request) -> str | None:
    headers = request.headers
    host = headers.get("host", "").lower()
    if not _names_this_machine(host):
        return "the Host header does not name this machine"
    if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
        return "the Origin header names another site"
    # A proxy may rewrite Host, and a server that mounts the app may listen anywhere.
    if any(name in headers for name in _PROXY_HEADERS):
        return "the request came through a proxy"
    if request.client and _is_remote(request.client.host):
        return "the request came from another machine"
    return None


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _is_remote(peer: str) -> bool:
    try:
        ip_address(peer)
    except ValueError:  # A Unix socket, or a client within the process.
        return False
    return not is_loopback(peer)
