from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from fewfit.cli.options import ColumnOptions, Data, FileOptions, Seed, data_options
from fewfit.cli.terminal import say, working
from fewfit.common.extras import require_extra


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
    seed: Seed = 0,
    columns: ColumnOptions,
    file: FileOptions,
) -> None:
    """Label rows in the browser, with the keyboard.

    Each label is saved at once in DATA.labels.sqlite, which the other commands take as LABELS.
    Run it again to carry on.
    """
    require_extra("page", "The page")
    import threading
    import webbrowser

    from fewfit.label_files import store_beside
    from fewfit.labelling.opening import open_session
    from fewfit.labelling.serving import address, create_server, listen
    from fewfit.workflow import open_source

    store = store or store_beside(data)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(port))
        with working():
            session = open_session(
                open_source(data, data_options(file, columns)), store, seed, accept_changes
            )
        stack.enter_context(closing(session))
        say(f"Labels are saved in {store}. Press Ctrl-C to stop. The page is at:")
        print(url := address(listener), flush=True)
        if not no_browser:  # A browser in the terminal would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            create_server(session).run([listener])
    say(f"Stopped. Give {store.name} after {data.name} to `train`, or run `label` to carry on.")
