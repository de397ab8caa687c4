"""Stands in for rp-cli: prints what it was given, or misbehaves as the argument `do` says."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

if "deaf" in sys.argv:
    sys.exit("no such tab")
arguments = json.load(sys.stdin)
Path("ran").touch()
match arguments.get("do"):
    case "hang":
        child = subprocess.Popen(["sleep", "100"])
        Path("pids.tmp").write_text(f"{os.getpid()} {child.pid}")
        Path("pids.tmp").rename("pids")
        child.wait()
    case "flood":
        sys.stderr.write("e" * 1_000_000)
        sys.stdout.buffer.write(b"\xff" + ("é" * 91 + "key-0123456789" + "x" * 3_000_000).encode())
    case "fail":
        print("so far")
        sys.exit("the app is not running")
    case "exclude":
        os.mkdir("busy")
        time.sleep(0.05)
        os.rmdir("busy")
    case _:
        seen = {"argv": sys.argv[1:], "cwd": os.getcwd(), "env": dict(os.environ)}
        print(json.dumps({**seen, "arguments": arguments}))
