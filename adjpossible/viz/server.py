"""The page's server. It listens on loopback and contacts no outside host."""

import os
import signal
import socket
import threading
import warnings
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import solara
import solara.server.settings
import uvicorn
from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
lazy from solara.server.starlette import app as solara_app  # it reads the settings on import

from ..support.validation import validate_integer, validate_number
from .catalog import Catalog, capture_launch_arguments, load_catalog
from .page import App
from .session import Session

HOST, DEFAULT_PORT = "127.0.0.1", 8765

page: Any = None  # Solara looks it up by name


def serve(script: Path | None = None, port: int | None = None, open_browser: bool = True) -> None:
    """Serve the page with the strategies in `script` until Ctrl-C, as `adjpossible viz` does."""
    with _open_listener(port) as listener:
        _run_server(load_catalog(script) if script else Catalog(), listener, open_browser)


def launch(*strategies: Any, port: int | None = None, open_browser: bool = True) -> None:
    """Serve the page on 127.0.0.1 until Ctrl-C.

    Args:
        *strategies: Your subclasses of `Urn`, `Reinforcement` or `Trigger`, to offer beside the
            built-in ones. An instance or a model also sets the controls' initial values.
        port: The port to listen on. By default 8765, or a free one if that is in use.
        open_browser: Whether to open the page in the default browser.

    Raises:
        OSError: If `port` is in use.
        TypeError: If an argument is not a strategy or a model.

    Example:
        ```python
        viz.launch(ap.presets.semantic(eta=0.3), port=8000)
        ```
    """
    if not capture_launch_arguments(strategies):
        catalog = Catalog(strategies)
        with _open_listener(port) as listener:
            _run_server(catalog, listener, open_browser)


def _open_listener(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return _open_listener(DEFAULT_PORT)
        return _open_listener(0)
    port = validate_integer("port", validate_number("port", port, 0, 65535))
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise OSError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another port, or omit it to get a free one."
        ) from None


def _run_server(catalog: Catalog, listener: socket.socket, open_browser: bool) -> None:
    global page
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        # Uvicorn shuts down on SIGINT or SIGTERM, and then raises the signal again.
        if threading.current_thread() is threading.main_thread():
            previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
            cleanup.callback(signal.signal, signal.SIGTERM, previous_handler)
        Session(Catalog().default, 100)  # compile before the first request
        page = App(catalog)
        config = uvicorn.Config(
            _create_asgi_app(), log_level="warning", timeout_graceful_shutdown=2
        )
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        print(f"The page is at {url} (Ctrl-C stops it)", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        uvicorn.Server(config).run([listener])


def _create_asgi_app() -> ASGIApp:
    settings = solara.server.settings
    settings.main.mode = "production"
    settings.theme.show_banner, settings.theme.loader = False, "plain"
    settings.kernel.cull_timeout = "30m"  # how long a run is kept after its connection drops
    # Scripts are served from the solara-assets package, and a missing one is not downloaded.
    solara.settings.assets.proxy, solara.settings.assets.cdn = True, ""
    warnings.filterwarnings("ignore", "Cookies with samesite")
    os.environ["SOLARA_APP"] = f"{__name__}:page"
    inner_app = solara_app

    async def check_origin(scope: Scope, receive: Receive, send: Send) -> None:
        """Reject cross-origin WebSockets, which any site in the browser can open to loopback."""
        if scope["type"] == "websocket":
            headers = Headers(scope=scope)
            if headers.get("origin") != f"http://{headers['host']}":
                return await send({"type": "websocket.close"})
        await inner_app(scope, receive, send)

    return TrustedHostMiddleware(check_origin, [HOST, "localhost"])
