"""The runtime's HTTP client. Importing this module imports httpx2."""

from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from .._contracts.version import VERSION


def new_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        # Plugins share the client, so a cookie for one would be sent by all.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        headers={"User-Agent": f"eliza-core/{VERSION}"},
        timeout=httpx2.Timeout(120, connect=10),
    )
