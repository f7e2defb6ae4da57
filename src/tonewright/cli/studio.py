"""`tonewright studio`."""

from importlib import import_module
from pathlib import Path

import typer

from tonewright.cli.console import note
from tonewright.cli.options import argument, option
from tonewright.errors import FileError
from tonewright.extras import needs_extra


def command(
    path: Path | None = argument("An image, or a folder of them.", None),
    model: list[Path] | None = option(None, "A look or a model to offer. Can be repeated."),
    ocio: list[Path] | None = option(None, "An OpenColorIO config to offer. Can be repeated."),
    port: int = option(0, "Default: any free one.", min=0, max=65535, show_default=False),
    browser: bool = option(True, "Open the page in the default browser."),
    upload_limit: int = option(1000, "The largest file that can be dropped.", min=1, metavar="MB"),
) -> None:
    """See, adjust and export pictures in a page on this machine."""
    import threading
    import webbrowser

    offered = [*(model or []), *(ocio or [])]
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

        from tonewright.studio.server import serve

        serve(listener, path, offered, upload_limit * 1_000_000)
