"""Running the server, on loopback only."""

import errno
import socket

import uvicorn

from fewfit.common.messages import InputError
from fewfit.labelling.server import create_app
from fewfit.labelling.session import Session

_HOST = "127.0.0.1"
_USUAL_PORT = 8377


def listen(port: int | None) -> socket.socket:
    """With None, the usual port if it is free, so that an open tab finds a restarted server."""
    try:
        listener = socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to you"
        raise InputError(f"Port {port} {cause}; give --port another, or leave it out.") from None
    # Otherwise a reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    return f"http://{_HOST}:{listener.getsockname()[1]}/"


def create_server(session: Session) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(session),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)
