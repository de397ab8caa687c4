"""Who gets in. Foreign names appear only in headers of requests made within the process."""

import pytest
from eliza_plugin_server import create_app

from eliza_core import Plugin, Response, Route
from eliza_core.testing import isolated_runtime
from tests.support.server import BEARER, TOKEN, client_of, in_process

GUARDED = [
    *(("GET", f"/api/{name}") for name in ("health", "messages", "plugins", "turns")),
    ("GET", "/v1/models"),
    *(("POST", path) for path in ("/api/chat", "/api/chat/stream", "/v1/chat/completions")),
]
FOREIGN = [
    {"Host": "agent.example"},
    {"Host": "localhost.agent.example"},
    {"Host": "[::1"},
    {"Origin": "https://agent.example"},
    {"Origin": "http://localhost:3000"},
    {"Origin": "null"},
    {"X-Forwarded-For": "192.0.2.1"},
]


def receive(ctx):
    request = ctx.request
    return Response(body=request.body, status=202, headers={"X-Owner": str(request.authorized)})


HOOKS = Plugin(
    name="hooks",
    routes=[
        Route(path="/open", handler=receive, method="POST", public=True),
        Route(path="/headers", handler=lambda ctx: dict(ctx.request.headers)),
    ],
)


@pytest.mark.parametrize("sandbox", ["off", "standard"])
async def test_the_token_guards_everything_but_the_console(sandbox):
    wrong = [b"", b"Bearer", b"Bearer \xe9", f"Bearer {TOKEN}x", f"Basic {TOKEN}"]
    async with in_process(HOOKS, ELIZA_API_TOKEN=TOKEN, ELIZA_SANDBOX_MODE=sandbox) as (_, client):
        for method, path in [*GUARDED, ("GET", "/hooks/headers")]:
            for header in wrong:
                refused = await client.request(method, path, headers={"Authorization": header})
                assert refused.status_code == 401, (path, header)
            allowed = await client.request(method, path, headers=BEARER | FOREIGN[0])
            assert allowed.status_code == (200 if method == "GET" else 400), path
        assert "authorization" not in allowed.json()
        assert (await client.get("/")).status_code == 200


async def test_a_token_in_the_plugins_own_config_guards_a_mounted_app():
    config = {"plugins": {"entries": {"server": {"config": {"ELIZA_API_TOKEN": TOKEN}}}}}
    async with (
        isolated_runtime("server", config=config) as runtime,
        client_of(create_app(runtime)) as client,
    ):
        assert (await client.get("/api/health")).status_code == 401
        assert (await client.get("/api/health", headers=BEARER)).status_code == 200


async def test_without_a_token_only_this_machine_gets_in():
    async with in_process(HOOKS) as (runtime, client):
        for headers in FOREIGN:
            for method, path in [*GUARDED, ("GET", "/")]:
                response = await client.request(method, path, headers=headers)
                assert response.status_code == 403, (path, headers)
            assert (await client.get("/hooks/headers", headers=headers)).status_code == 401
        for host in ("localhost:2138", "127.0.0.1", "[::1]:80"):
            headers = {"Host": host, "Origin": f"http://{host}"}
            assert (await client.get("/api/health", headers=headers)).status_code == 200
        async with client_of(create_app(runtime), client=("192.0.2.1", 1)) as remote:
            assert (await remote.get("/api/health")).status_code == 403


@pytest.mark.parametrize("env", [{}, {"ELIZA_API_TOKEN": TOKEN}])
async def test_a_public_route_works_behind_a_tunnel(env):
    async with in_process(HOOKS, **env) as (_, client):
        client.headers.update(FOREIGN[0] | FOREIGN[-1])
        response = await client.post("/hooks/open", content=b"\xff")
        assert (response.status_code, response.content) == (202, b"\xff")
        assert response.headers["x-owner"] == "False"
        assert (await client.post("/hooks/open", content=b" " * 2_000_000)).status_code == 413


async def test_only_the_consoles_own_files_are_served():
    async with in_process() as (_, client):
        for path, media_type in [("/", "text/html"), ("/console/main.js", "text/javascript")]:
            headers = (await client.get(path)).headers
            assert headers["content-type"].startswith(media_type)
            assert headers["content-security-policy"].startswith("default-src 'self';")
            assert "unsafe" not in headers["content-security-policy"]
        for name in ("missing.js", "..%2F_app.py", "..%5C_app.py", "%00"):
            assert (await client.get(f"/console/{name}")).status_code == 404
