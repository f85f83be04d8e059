"""Run the manual's examples. `python -m tests.doc_examples PAGE ...` updates their outputs.

A `text` block right after an example shows its output. An image that an example saves replaces the
one of that name in `docs/images`.
"""

import io
import linecache
import re
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"(?P<skip><!-- not run: .*-->\s*)?^```python\n(?P<code>(?s:.*?))^```"
    r"(?P<output>\n\n```text\n(?s:.*?)^```)?",
    re.MULTILINE,
)


def run_examples(text):
    """Run a page's examples in one namespace. Returns the page with their actual outputs."""
    namespace = {"__name__": __name__}

    def run_example(match):
        code = compile(match["code"], "example.py", "exec")
        if match["skip"]:
            return match[0]
        linecache._register_code(code, match["code"], "example.py")  # as the REPL does
        with redirect_stdout(io.StringIO()) as stream:
            exec(code, namespace)
        output = "".join(line.rstrip() + "\n" for line in stream.getvalue().splitlines())
        return f"```python\n{match['code']}```" + f"\n\n```text\n{output}```" * bool(
            match["output"]
        )

    return EXAMPLE.sub(run_example, text)


def update_page(page):
    with TemporaryDirectory() as directory, chdir(directory):
        page.write_text(run_examples(page.read_text("utf-8")), "utf-8")
        for image in Path().glob("*.png"):
            if (ROOT / "docs/images" / image).exists():
                shutil.copy(image, ROOT / "docs/images")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        update_page(Path(name).resolve())
