"""A WebSocket server on loopback, for a fake that lives in threads."""

import logging
import threading
from contextlib import contextmanager

from websockets.sync.server import serve


@contextmanager
def websocket_server(handler):
    """Give each connection to `handler`, in a thread of its own, and yield the address."""
    # Its debug log would show tokens, as if the product had logged them.
    quiet = logging.Logger("fake-websocket", logging.ERROR)
    with serve(handler, "127.0.0.1", 0, logger=quiet, close_timeout=0.1) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
