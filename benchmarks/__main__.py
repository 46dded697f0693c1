"""Writes the tables of docs/figures: all of them, or those of the named modules and functions.

A line such as `<!-- ecg.recognition -->` in a page names the function that gives the table under it. That
function yields the header, and then each row.
"""

import re
import sys
from importlib import import_module
from pathlib import Path

PAGES = sorted((Path(__file__).parents[1] / "docs" / "figures").glob("*.md"))
TABLE = re.compile(r"^<!-- ((\w+)\.(\w+)) -->\n(?:\|.*\n)*", re.M)


def write(page: Path, name: str) -> None:
    module, function = name.split(".")
    header, *rows = getattr(import_module(f"benchmarks.{module}"), function)()
    lines = [header, ["---"] * len(header), *rows]
    table = f"<!-- {name} -->\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    text = TABLE.sub(lambda old: table if old[1] == name else old[0], page.read_text("utf-8"))
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for page in PAGES:
        for name, module, _ in TABLE.findall(page.read_text("utf-8")):
            if not sys.argv[1:] or {name, module} & set(sys.argv[1:]):
                write(page, name)
