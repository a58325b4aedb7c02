"""Start the workbench's server on this machine's loopback address."""

import secrets
import socket
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any, Self

from obligor.data.extras import from_extra
from obligor.editing.editor import Editor
from obligor.errors import ObligorError
from obligor.workbench.session import Session

LOOPBACK = "127.0.0.1"


def require_extra() -> Any:
    """Uvicorn, or a refusal that says how to install the extra."""
    from_extra("fastapi", "workbench", "The workbench")
    return from_extra("uvicorn", "workbench", "The workbench")


@dataclass(frozen=True)
class Running:
    """A workbench that is being served. As a context manager it stops on leaving."""

    url: str
    """It holds the token, so whoever has it can edit the study."""
    session: Session
    _server: Any
    _thread: Thread

    @property
    def editor(self) -> Editor:
        """The study as it is on screen."""
        return self.session.editor

    def wait(self) -> None:
        # Interrupting `join` makes Python 3.11 take the thread for finished, while it still serves.
        while self._thread.is_alive():
            time.sleep(0.2)

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def start(editor: Editor, port: int = 0) -> Running:
    """Serve an editor in the background. With port 0, a free one is taken."""
    uvicorn = require_extra()
    from obligor.workbench.server import application

    session = Session(editor)
    session.refit()
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0].rstrip(".")
        raise ObligorError(f"Cannot listen on port {port}: {reason}. Choose another.") from None
    # Without this, a small answer can wait 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    # The access log would print the token.
    config = uvicorn.Config(
        application(session, token, port), log_config=None, access_log=False, ws="none"
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started and thread.is_alive():
        time.sleep(0.01)
    return Running(f"http://{LOOPBACK}:{port}/{token}/", session, server, thread)


def serve(
    editor: Editor,
    *,
    port: int = 0,
    browser: bool = True,
    announce: Callable[[str], None] = lambda _: None,
) -> Editor:
    """Show an editor in a browser until interrupted, and return it as it was left.

    `announce` is given the address, and a warning if an interruption would lose edits.
    """
    with start(editor, port) as running:
        announce(f"Workbench: {running.url}")
        if browser:
            Thread(target=webbrowser.open, args=(running.url,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            running.wait()
        if running.editor.file and running.editor.changes:
            announce("Some edits are not saved. Save them in the browser, or press Ctrl+C again.")
            with suppress(KeyboardInterrupt):
                running.wait()
        return running.editor
