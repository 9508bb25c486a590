import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fewfit.cli.options import ColumnOptions, Data, FileOptions, Seed, Task, data_options
from fewfit.cli.terminal import say, working
from fewfit.common.extras import require_extra

_BROWSER_SECONDS = 0.5  # to hand the address to a browser, before this command may end


def label(
    data: Data,
    *,
    port: Annotated[
        int | None,
        Option(metavar="N", min=0, max=65535, help="By default 8377, or else any free port."),
    ] = None,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the page's address without opening it.")
    ] = False,
    store: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the labels here, not beside DATA.")
    ] = None,
    accept_changes: Annotated[
        bool, Option("--accept-changes", help="Carry on although DATA has been edited.")
    ] = False,
    task: Task = None,
    seed: Seed = 0,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Label rows in the browser, with the keyboard.

    Each label is saved at once in DATA.labels.sqlite, which the other commands take as LABELS.
    Run it again to carry on. To type amounts into an empty column, give --task regression.
    """
    require_extra("page", "The page")
    from fewfit.label_files import store_beside
    from fewfit.labelling.lock import ServerLock
    from fewfit.labelling.opening import open_session, open_to_label
    from fewfit.labelling.serving import address, create_server, listen

    store = store or store_beside(data)
    with ExitStack() as stack:
        lock = stack.enter_context(closing(ServerLock(store)))
        if not lock.is_mine:
            say(f"Another `fewfit label` has {store.name} open; stop it to change any option.")
            if url := lock.address():
                _show_page(url, no_browser)
            return
        listener = stack.enter_context(listen(port))
        lock.publish(url := address(listener))
        with working(), _recording_warnings() as notices:
            opened = open_to_label(data, data_options(file, columns, task), store)
            session = open_session(opened, store, seed, accept_changes)
        stack.enter_context(closing(session))
        session.notices = notices
        say(f"Labels are saved in {store}. Press Ctrl-C to stop. The page is at:")
        _show_page(url, no_browser)
        with suppress(KeyboardInterrupt):
            create_server(session).run([listener])
    say(
        "Stopped; run the same command to carry on. For a model, run `fewfit fit` on "
        f"{data.name} and {store.name}, with the same column options."
    )


def _show_page(url: str, no_browser: bool) -> None:
    import threading
    import webbrowser

    print(url, flush=True)
    if not no_browser:  # A browser in the terminal would not return until it is closed.
        opening = threading.Thread(target=webbrowser.open, args=(url,), daemon=True)
        opening.start()
        opening.join(_BROWSER_SECONDS)


@contextmanager
def _recording_warnings() -> Iterator[list[str]]:
    """The terminal still shows them, but the user will be looking at the page."""
    recorded: list[str] = []
    show = warnings.showwarning

    def record(message: Any, *where: Any) -> None:
        if str(message) not in recorded:
            recorded.append(str(message))
        show(message, *where)

    with warnings.catch_warnings():
        warnings.showwarning = record  # type: ignore[assignment]
        yield recorded
