"""A model hub on loopback."""

import hashlib

from tests.support.http import Answer, Server

REPO = "Xenova/all-MiniLM-L6-v2"


class Hub(Server):
    """Serves `files` as the hub serves large ones: by a redirect that carries their SHA-256.

    It can `damage` them, drop the connection after `cut_at` bytes, or ignore `ranges`.
    """

    def __init__(self, files):
        super().__init__(self._answer)
        self.files = dict(files)
        self.sent = []
        self.cut_at = None
        self.damage = False
        self.ranges = True

    def _answer(self, request):
        name = request.path.removeprefix(f"/{REPO}/resolve/main/").removeprefix("/store/")
        if (data := self.files.get(name)) is None:
            return Answer(status=404)
        if not request.path.startswith("/store/"):
            checksum = f'"{hashlib.sha256(data).hexdigest()}"'
            headers = {"Location": f"/store/{name}", "X-Linked-ETag": checksum}
            return Answer(status=302, headers=headers)
        if request.method == "HEAD":
            return Answer()
        self.sent.append(name)
        if self.cut_at and self.cut_at < len(data):
            return Answer(chunks=[data[: self.cut_at]], drop=True)
        if self.ranges and (wanted := request.headers.get("range")):
            return Answer(data[int(wanted.removeprefix("bytes=").rstrip("-")) :], status=206)
        return Answer(data[::-1] if self.damage else data)
