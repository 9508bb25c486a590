"""The page's routes. Their released fields keep their names, such as `hand` for a tab's queue."""

import io
import shutil
import tempfile
from json import JSONDecodeError
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from fewfit.common.messages import InputError, with_flags
from fewfit.embedding import open_image
from fewfit.label_files.classes import ConflictError
from fewfit.labelling import views
from fewfit.labelling.actions import ACTIONS, Action, Reply, checked_row, tab_of
from fewfit.labelling.downloads import WRITERS
from fewfit.labelling.guards import OwnPageOnly
from fewfit.labelling.history import history
from fewfit.labelling.insight import insight
from fewfit.labelling.session import Session

_STATIC = Path(__file__).with_name("static")
# Windows' registry can give .js a type that browsers refuse to run.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_MISTAKES = InputError, JSONDecodeError, UnicodeError  # in a request
_IMAGE_PIXELS, _THUMBNAIL_PIXELS = 2000, 64


def create_app(session: Session) -> Starlette:
    app = Starlette(
        routes=[
            Route("/", lambda request: FileResponse(_STATIC / "index.html")),
            Route("/static/{name}", _static),
            Route("/api/history", _history),
            Route("/api/insight", lambda request: JSONResponse(insight(session))),
            Route("/api/items/{row:int}", _item),
            Route("/api/review", _review),
            Route("/api/{action}", _act, methods=["POST"]),
            Route("/images/{row:int}", _image),
            Route("/download/{what}", _download),
        ],
        middleware=[Middleware(OwnPageOnly)],
        exception_handlers=dict.fromkeys([HTTPException, OSError, *_MISTAKES], _explain),
    )
    app.state.session = session
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"message": error.detail}, error.status_code)
    return JSONResponse(
        {"message": with_flags(str(error))}, 400 if isinstance(error, _MISTAKES) else 503
    )


def _static(request: Request) -> Response:
    for path in _STATIC.iterdir():
        if path.name == request.path_params["name"] and path.suffix in _MEDIA_TYPES:
            return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])
    raise HTTPException(404)


def _history(request: Request) -> Response:
    query = request.query_params
    only, limit = query.get("only", "all"), query.get("limit", "30")
    if not limit.isdecimal():
        raise InputError(f"The limit must be a count, got {limit!r}.")
    session = request.app.state.session
    return JSONResponse(history(session, only, int(limit), query.get("search", "")))


def _item(request: Request) -> Response:
    session = request.app.state.session
    row = checked_row(session, request.path_params["row"])
    return JSONResponse(views.card(session, row, whole="whole" in request.query_params))


def _review(request: Request) -> Response:
    with request.app.state.session.until_closed():
        return JSONResponse(views.review(request.app.state.session))


def _image(request: Request) -> Response:
    """The row's image, drawn anew: the browser gets pixels, never a file's own bytes."""
    session = request.app.state.session
    if not session.items.has_images:
        raise HTTPException(404)
    row = checked_row(session, request.path_params["row"])
    size = _THUMBNAIL_PIXELS if "thumbnail" in request.query_params else _IMAGE_PIXELS
    try:
        image = open_image(session.items.image_path(row), size)
    except OSError:
        raise HTTPException(
            404,
            f"{session.items.name(row)} has been moved or damaged, or replaced, since "
            "fewfit started. Put it back and reload this page, or skip it.",
        ) from None
    image.thumbnail((size, size))
    image.save(encoded := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return Response(encoded.getvalue(), media_type="image/jpeg")


def _download(request: Request) -> Response:
    if (write := WRITERS.get(request.path_params["what"])) is None:
        raise HTTPException(404)
    session, folder = request.app.state.session, Path(tempfile.mkdtemp(prefix="fewfit-"))
    try:
        with session.until_closed():
            path = write(session, session.pool.labelled(session.known), folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    headers, tidy = {"X-File-Name": quote(path.name)}, BackgroundTask(shutil.rmtree, folder)
    return FileResponse(path, headers=headers, filename=path.name, background=tidy)


async def _act(request: Request) -> Response:
    if (action := ACTIONS.get(request.path_params["action"])) is None:
        raise HTTPException(404)
    # A form on another site cannot send this type without the browser asking first.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415)
    return await run_in_threadpool(_reply, request.app.state.session, action, await request.json())


def _reply(session: Session, action: Action, body: Any) -> Response:
    tab = tab_of(session, body)
    try:
        reply, status = action(session, tab, body), 200
    except ConflictError as conflict:
        reply, status = Reply(str(conflict)), 409
    if reply.undo:  # its ids mean something else in another store
        reply = reply._replace(undo=reply.undo | {"asked_in": session.store.token})
    return JSONResponse({"state": views.state(session, tab), **reply._asdict()}, status)
