"""A stdio server without the SDK, so that it starts at once and can misbehave.

Its argument is a JSON object of options. It appends each request to the file `log` in its folder.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

OPTIONS = json.loads(sys.argv[1])
writing = threading.Lock()


def tool(name, **fields):
    base = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    return {"name": name, **base, **fields}


tools = [tool(name) for name in ("echo", "answer", "env", "die", "work", "grow", "hang")]
if given := OPTIONS.get("tools"):
    listed = json.loads(Path(given).read_text()) if isinstance(given, str) else given
    tools = [tool(**each) for each in listed]


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def log(**entry):
    with writing, open("log", "a") as file:
        print(json.dumps(entry), file=file)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def call(name, arguments, meta):
    match name:
        case "answer":
            return json.loads(Path("answer.json").read_text())
        case "env":
            return text(json.dumps(dict(os.environ)))
        case "die":
            print("dying now", file=sys.stderr, flush=True)
            os._exit(3)
        case "hang":
            threading.Event().wait()
        case "grow":
            tools.append(tool("grown"))
            send(method="notifications/tools/list_changed")
        case "work":
            for step in range(arguments["steps"]):
                time.sleep(0.1)
                progress = {"progressToken": meta["progressToken"], "progress": step + 1}
                send(method="notifications/progress", params=progress)
    return text(f"{name} {json.dumps(arguments)}")


def page(cursor):
    start, size = int(cursor or 0), OPTIONS.get("page", 1000)
    result = {"tools": tools[start : start + size]}
    if start + size < len(tools) or OPTIONS.get("cursor") == "endless":
        result["nextCursor"] = str(start + size)
    elif OPTIONS.get("cursor") == "circular":
        result["nextCursor"] = str(size)
    return result


def answer(id, method, params):
    match method:
        case "initialize":
            info = {"name": "test", "version": "1"}
            version = OPTIONS.get("version", "2025-06-18")
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            result = page(params.get("cursor"))
        case "tools/call":
            result = call(params["name"], params.get("arguments", {}), params.get("_meta"))
        case "server/discover" if OPTIONS.get("probe") == "kills":
            os._exit(1)
        case "server/discover" if OPTIONS.get("probe") == "hangs":
            return
        case _:
            send(id=id, error={"code": -32601, "message": "Method not found"})
            return
    send(id=id, result=result)


pids = [os.getpid()]
if OPTIONS.get("child"):
    pids.append(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"]).pid)
log(method="start", pids=pids)
print("Welcome to the test server", flush=True)
print(os.path.expandvars(OPTIONS.get("stderr", "")), file=sys.stderr, flush=True)
if "exit" in OPTIONS:
    sys.exit(OPTIONS["exit"])
while Path("gate").exists():
    time.sleep(0.02)
for line in sys.stdin:
    request = {"method": "response", **json.loads(line)}
    log(**request)
    if request.get("params", {}).get("name") == "ask":
        asked = request["params"]["arguments"]
        for n in range(asked["times"]):  # Meanwhile it reads nothing.
            send(id=f"{n:>{asked.get('width', 1)}}", method=asked["method"])
        log(method="asked")
    if "id" in request and request["method"] != "response":
        arguments = (request["id"], request["method"], request.get("params") or {})
        threading.Thread(target=answer, args=arguments, daemon=True).start()
