"""The page's routes. They serve the page alone, and are not a public interface."""

import io
import shutil
import tempfile
from collections.abc import Callable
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

from fewfit.common.messages import with_flags
from fewfit.embedding import open_image
from fewfit.label_files.classes import ConflictError
from fewfit.labelling import views
from fewfit.labelling.downloads import WRITERS
from fewfit.labelling.guards import OwnPageOnly
from fewfit.labelling.session import Session, Tab
from fewfit.labelling.views import Json
from fewfit.tables import tidy_label

_STATIC = Path(__file__).with_name("static")
# Windows' registry can give .js a type that browsers refuse to run.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_LONGEST_CLASS = 200
_IMAGE_PIXELS, _THUMBNAIL_PIXELS = 1200, 64


def create_app(session: Session) -> Starlette:
    app = Starlette(
        routes=[
            Route("/", lambda request: FileResponse(_STATIC / "index.html")),
            Route("/static/{name}", _static),
            Route("/api/history", _history),
            Route("/api/insight", lambda request: JSONResponse(views.assessment(session))),
            Route("/api/items/{row:int}", _item),
            Route("/api/{action}", _act, methods=["POST"]),
            Route("/images/{row:int}", _image),
            Route("/download/{what}", _download),
        ],
        middleware=[Middleware(OwnPageOnly)],
        exception_handlers={HTTPException: _explain, ValueError: _explain, OSError: _explain},
    )
    app.state.session = session
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"message": error.detail}, error.status_code)
    return JSONResponse(
        {"message": with_flags(str(error))}, 400 if isinstance(error, ValueError) else 503
    )


def _static(request: Request) -> Response:
    for path in _STATIC.iterdir():
        if path.name == request.path_params["name"] and path.suffix in _MEDIA_TYPES:
            return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])
    raise HTTPException(404)


def _history(request: Request) -> Response:
    query = request.query_params
    only, limit = query.get("only", "all"), int(query.get("limit", 30))
    return JSONResponse(views.history(request.app.state.session, only, limit))


def _item(request: Request) -> Response:
    session = request.app.state.session
    return JSONResponse(views.card(session, _row(session, request.path_params["row"])))


def _image(request: Request) -> Response:
    """The row's image, drawn anew: the browser gets pixels, never a file's own bytes."""
    session = request.app.state.session
    if not session.pool.has_images:
        raise HTTPException(404)
    size = _THUMBNAIL_PIXELS if "thumbnail" in request.query_params else _IMAGE_PIXELS
    try:
        image = open_image(session.pool.image_path(_row(session, request.path_params["row"])), size)
    except OSError:
        raise HTTPException(404) from None
    image.thumbnail((size, size))
    image.save(encoded := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return Response(encoded.getvalue(), media_type="image/jpeg")


def _download(request: Request) -> Response:
    if (write := WRITERS.get(request.path_params["what"])) is None:
        raise HTTPException(404)
    folder = Path(tempfile.mkdtemp(prefix="fewfit-"))
    try:
        with request.app.state.session.until_closed():
            path = write(request.app.state.session, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    headers, tidy = {"X-File-Name": quote(path.name)}, BackgroundTask(shutil.rmtree, folder)
    return FileResponse(path, headers=headers, filename=path.name, background=tidy)


async def _act(request: Request) -> Response:
    if (action := _ACTIONS.get(request.path_params["action"])) is None:
        raise HTTPException(404)
    # A form on another site cannot send this type without the browser asking first.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415)
    return await run_in_threadpool(_reply, request.app.state.session, action, await request.json())


def _reply(session: Session, action: "Action", body: Any) -> Response:
    tab = _tab(session, body)
    try:
        message, status = action(session, tab, body), 200
    except ConflictError as conflict:
        message, status = str(conflict), 409
    return JSONResponse({"state": views.state(session, tab), "message": message}, status)


def _answer(session: Session, tab: Tab, body: Json) -> None:
    label = _field(body, "label", str | None)
    if label is not None:
        label = tidy_label(label)
        if not 0 < len(label) <= _LONGEST_CLASS:
            raise ValueError(
                f"A class's name has 1 to {_LONGEST_CLASS} characters, and is not “?”."
            )
    session.answer(tab, _row(session, body.get("row")), label, _field(body, "replaces", int | None))


def _undo(session: Session, tab: Tab, body: Json) -> str | None:
    if (answer_id := _field(body, "id", int | None)) is None:
        return "There is nothing to undo."
    if (earlier := session.undo(tab, answer_id)) is None:
        return None
    return f"Row {earlier.row:,} is {f'“{earlier.label}”' if earlier.label else 'skipped'} again."


Action = Callable[[Session, Tab, Json], str | None]
_ACTIONS: dict[str, Action] = {
    "sync": lambda session, tab, body: None,
    "answer": _answer,
    "undo": _undo,
    "remove-class": lambda session, tab, body: session.remove_class(_field(body, "name", str)),
}


def _tab(session: Session, body: Any) -> Tab:
    match body:
        case {"data": version} if version != session.store.token:
            raise HTTPException(410, "The server now has other data.")
        case {"tab": str(name), "hand": list(queue)} if all(_is_card(card) for card in queue):
            return Tab(name, [(_row(session, row), check) for row, check in queue])
    raise ValueError("A request needs a 'tab' and its 'hand'.")


def _is_card(card: Any) -> bool:
    return isinstance(card, list) and len(card) == 2 and isinstance(card[1], bool)


def _row(session: Session, row: Any) -> int:
    if type(row) is not int or not 0 <= row < session.pool.n_rows:
        raise HTTPException(404, f"The data has no row {row!r}.")
    return row


def _field(body: Json, name: str, kind: Any) -> Any:
    if not isinstance(value := body.get(name), kind):
        raise ValueError(f"The request's {name!r} is missing or of the wrong type.")
    return value
