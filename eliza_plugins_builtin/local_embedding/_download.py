"""Fetching a model's files from the hub. A file gets its name only once it is whole."""

import hashlib
import os
import re
from contextlib import AbstractContextManager
from pathlib import Path

import anyio
import filelock
import httpx2

from eliza_core import ModelError, Runtime

from ._progress import ProgressBar
from ._source import HUB, MODEL, Source

_SHA256 = re.compile(r"[0-9a-f]{64}")
_AS_STORED = {"Accept-Encoding": "identity"}
_PIECE_BYTES = 256 * 1024


async def download(runtime: Runtime, source: Source) -> None:
    """Fetch what is missing, unless another process does so first. Raises `ModelError`."""
    hub = runtime.get_setting(HUB).rstrip("/")
    try:
        source.folder.mkdir(parents=True, exist_ok=True)
        with await _acquire(source.folder / ".lock"):
            for name in source.missing():
                url = f"{hub}/{source.repo}/resolve/main/{name}"
                runtime.logger.info("downloading %s", url)
                with ProgressBar(f"Downloading {source.name}") as bar:
                    await _fetch(runtime.http, url, source.folder / name, bar)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise ModelError(
            f"{source.repo} cannot be downloaded from {hub}: {str(error) or type(error).__name__}",
            remedy=f"It will be tried again. To work offline, set {MODEL.key} to a model's folder.",
        ) from error


async def _acquire(path: Path) -> AbstractContextManager[object]:
    lock = filelock.FileLock(path)
    while True:
        try:
            return lock.acquire(blocking=False)
        except filelock.Timeout:
            await anyio.sleep(0.2)


async def _fetch(http: httpx2.AsyncClient, url: str, target: Path, bar: ProgressBar) -> None:
    head = await http.head(url, headers=_AS_STORED, follow_redirects=True)
    _check(head, url)
    # The hub gives a large file's SHA-256 with its redirect to the store that holds it.
    linked = (step.headers.get("x-linked-etag", "") for step in (*head.history, head))
    checksum = next(filter(None, linked), "").strip('"')
    # Only the same version of a file may be continued. An unknown one matches no other.
    version = checksum or head.headers.get("etag") or os.urandom(8).hex()
    partial = await anyio.to_thread.run_sync(_partial_file, target, version)
    await _continue(http, url, partial, bar)
    await anyio.to_thread.run_sync(_finish, partial, target, checksum)


def _partial_file(target: Path, version: str) -> Path:
    partial = target.with_name(
        f"{target.name}.{hashlib.sha256(version.encode()).hexdigest()[:16]}.part"
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    for outdated in set(target.parent.glob(f"{target.name}.*.part")) - {partial}:
        outdated.unlink()
    partial.touch()
    return partial


async def _continue(http: httpx2.AsyncClient, url: str, partial: Path, bar: ProgressBar) -> None:
    async with await anyio.open_file(partial, "r+b") as file:
        # The last byte is asked for again, so that the range is never empty.
        done = max(await file.seek(0, os.SEEK_END) - 1, 0)
        headers = _AS_STORED | ({"Range": f"bytes={done}-"} if done else {})
        async with http.stream("GET", url, headers=headers, follow_redirects=True) as response:
            _check(response, url)
            done = done if response.status_code == httpx2.codes.PARTIAL_CONTENT else 0
            total = done + int(response.headers.get("content-length", 0))
            await file.truncate(await file.seek(done))
            async for piece in response.aiter_bytes(_PIECE_BYTES):
                done += await file.write(piece)
                bar.show(done, total)


def _finish(partial: Path, target: Path, checksum: str) -> None:
    with partial.open("r+b") as file:
        os.fsync(file.fileno())
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if _SHA256.fullmatch(checksum) and found != checksum:
        partial.unlink()
        raise OSError(f"{target.name} arrived damaged")
    partial.replace(target)


def _check(response: httpx2.Response, url: str) -> None:
    if response.status_code in (401, 403, 404):
        raise ModelError(
            f"{url} cannot be downloaded: HTTP {response.status_code}",
            remedy=f"Set {MODEL.key} to a public model that has this file, or to a folder.",
        )
    if not response.is_success:
        raise httpx2.HTTPError(f"HTTP {response.status_code}")
    if response.headers.get("content-type", "").startswith("text/html"):
        raise httpx2.HTTPError("a web page came in place of the file")
