"""`tonewright studio`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from tonewright.cli.console import note
from tonewright.errors import FileError


def studio_command(
    path: Annotated[
        Path | None, typer.Argument(help="An image, or a folder of them.", readable=False)
    ] = None,
    models: Annotated[
        list[Path] | None,
        typer.Option("--model", help="A look or a model to offer. Can be repeated."),
    ] = None,
    configs: Annotated[
        list[Path] | None,
        typer.Option("--ocio", help="An OpenColorIO config to offer. Can be repeated."),
    ] = None,
    port: Annotated[
        int, typer.Option(help="Default: any free one.", min=0, max=65535, show_default=False)
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    upload_limit: Annotated[
        int, typer.Option(help="The largest file that can be dropped.", min=1, metavar="MB")
    ] = 1000,
) -> None:
    """See, adjust and export pictures in a page on this machine."""
    import threading
    import webbrowser

    from tonewright.extras import needs_extra

    offered = [*(models or []), *(configs or [])]
    for each in filter(None, [path, *offered]):
        try:
            each.stat()
        except OSError as error:
            raise FileError(each, error.strerror) from error
    with needs_extra("studio"):
        import_module("uvicorn")
        import_module("fastapi")
    from tonewright.studio.access import Listener

    with Listener(port) as listener:
        # Before the image libraries load: a browser that comes early waits at the socket.
        typer.echo(listener.address)
        note("The studio is open at that address. Ctrl-C stops it.")
        if browser:
            address = listener.launch_address()
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

        from tonewright.jobs.notices import noticing
        from tonewright.studio.library import MEGABYTE
        from tonewright.studio.server import serve

        with noticing(note):
            serve(listener, path, offered, upload_limit * MEGABYTE)
