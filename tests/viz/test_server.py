"""Server startup, and the requests that it accepts."""

import http.client
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from tests.viz.browsing import run_server

pytest.importorskip("solara", reason='the browser needs pip install ".[viz]"')

import reacton
import solara

from adjpossible.viz.catalog import load_catalog
from adjpossible.viz.server import launch, serve


def test_import_without_the_extra_says_how_to_install_it():
    code = "import sys; sys.modules['solara'] = None; import adjpossible.viz.server"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    last = result.stderr.splitlines()[-1]
    assert last.startswith("ImportError") and 'pip install ".[viz]"' in last


def test_busy_or_invalid_port_is_rejected():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(OSError, match=f"Cannot listen on port {port}"):
            serve(None, port, False)
    with pytest.raises(ValueError, match="port"):
        serve(None, 70_000, False)


def test_launch_rejects_other_arguments():
    with pytest.raises(TypeError, match="subclasses of Urn"):
        launch("model.py", port=0, open_browser=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "does not exist"),
        ("x = 1\n1 / 0", "line 2: ZeroDivisionError"),
        ("def f(:", "line 1: SyntaxError"),
        ("import adjpossible as ap\nclass Bare(ap.Trigger): pass", "defines no strategy"),
    ],
)
def test_invalid_script_gives_a_one_line_error(tmp_path, monkeypatch, text, message):
    monkeypatch.syspath_prepend(tmp_path)
    path = tmp_path / "mine.py"
    if text:
        path.write_text(text)
    with pytest.raises((OSError, ValueError), match=message) as caught:
        serve(path, 0, False)
    assert "\n" not in str(caught.value)


def test_launch_in_a_script_passes_its_strategies(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    script.write_text(script.read_text() + "from adjpossible import viz\nviz.launch(Fatigue(3))")
    model = load_catalog(script).default.build()
    assert model.reinforcement.rho == 3 and type(model.trigger).__name__ == "ConstantTrigger"


def test_server_accepts_only_same_origin_loopback_requests_and_exits_on_sigterm():
    with run_server() as server:
        port = urlsplit(server.url).port
        connections = psutil.Process(server.pid).net_connections()
        assert [tuple(connection.laddr) for connection in connections] == [("127.0.0.1", port)]

        def get_status(path, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            connection.request("GET", path, headers=headers)
            with connection.getresponse() as response:
                connection.close()
                return response.status

        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        upgrade["Sec-WebSocket-Key"] = "MDEyMzQ1Njc4OWFiY2RlZg=="
        kernel = "/jupyter/api/kernels/1/channels?session_id=1"
        assert get_status("/") == 200
        assert get_status("/", Host="elsewhere.invalid") == 400
        assert get_status(kernel, **upgrade, Origin=server.url) == 101
        assert get_status(kernel, **upgrade, Origin="http://elsewhere.invalid") == 403

        server.terminate()
        assert server.wait(30) == 0
        assert "Traceback" not in server.read_stderr()


def test_solara_calls_both_replaced_functions(monkeypatch):
    calls = []
    for module, name in (
        (solara.checks, "should_perform_jupyter_check"),
        (solara.server.telemetry, "jupyter_start"),
    ):
        assert getattr(module, name).__module__ == "adjpossible.viz"
        monkeypatch.setattr(module, name, lambda name=name: calls.append(name))
    # Solara wraps every element that a notebook displays in these components.
    for wrapper in reacton.core.jupyter_decorator_components:
        solara.render(wrapper(children=[solara.Text("")]), handle_error=False)[1].close()
    assert set(calls) == {"should_perform_jupyter_check", "jupyter_start"}


def test_undefined_names_in_annotations_are_not_evaluated(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "annotated.py").write_text(
        "import adjpossible as ap\n"
        "class Scaled(ap.Reinforcement):\n"
        "    def __init__(self, scale: Undefined = 3): self.scale = scale\n"
        "    def copies(self, draw): return self.scale\n"
    )
    assert load_catalog(path).default.build().reinforcement.scale == 3
