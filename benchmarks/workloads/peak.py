"""How much memory this process has used at most. It needs Linux."""

from pathlib import Path


def peak_bytes() -> int:
    # Not getrusage, whose peak starts at that of the parent process.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
