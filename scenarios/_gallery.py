"""Run the scenarios at full size, and put their figures and tables into docs/gallery.md."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from PIL import Image

from adjpossible.support.files import write_atomically

SCENARIOS = Path(__file__).resolve().parent
PAGE = SCENARIOS.parent / "docs" / "gallery.md"


def replace_table(page: str, name: str, verdicts: Path) -> str:
    """Return `page` with `verdicts` in the table after the figure of scenario `name`."""
    table = pd.read_csv(verdicts, dtype=str)[["claim", "paper", "exact", "measured", "verdict"]]
    table = table.dropna(axis=1, how="all").fillna("").replace(r"([][|*])", r"\\\1", regex=True)
    heading, *rows = (
        f"| {' | '.join(row)} |\n" for row in [table.columns.str.capitalize(), *table.to_numpy()]
    )
    text = "".join([heading, "|---" * table.shape[1] + "|\n", *rows])
    text = text.replace("DIFFERS", "**DIFFERS**")
    return re.sub(rf"(/{name}\.png\)\n)(\n(\|.*\n)+)?", lambda match: f"{match[1]}\n{text}", page)


def main() -> None:
    displayed = re.findall(r"images/gallery/(\w+)\.png", PAGE.read_text("utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all on the page")
    parser.add_argument(
        "--data", metavar="DIR", help="without it, scripts that need it are skipped"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(displayed):
        parser.error(f"the page has no figure {unknown.pop()}; it has {', '.join(displayed)}")
    for name in options.names or displayed:
        with tempfile.TemporaryDirectory() as out:
            data = ["--data", options.data] if options.data else []
            if subprocess.call([sys.executable, SCENARIOS / f"{name}.py", "--out", out, *data]):
                sys.exit(f"{name}.py failed. The page has the results of the scripts before it.")
            if (
                verdicts := Path(out, f"{name}-verdicts.csv")
            ).exists():  # a skipped scenario writes none
                with write_atomically(
                    PAGE.parent / "images" / "gallery" / f"{name}.png", True
                ) as figure:
                    picture = Image.open(Path(out, f"{name}.png")).convert("RGB")
                    picture.quantize(128, Image.Quantize.FASTOCTREE).save(figure, optimize=True)
                with write_atomically(PAGE, True) as page:
                    page.write_text(replace_table(PAGE.read_text("utf-8"), name, verdicts), "utf-8")


if __name__ == "__main__":
    main()
