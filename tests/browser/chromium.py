"""What the tests of several reports share. TRIPOS_BINARY names the build."""

import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page

BINARY = Path(os.environ.get("TRIPOS_BINARY", "target/release/tripos")).resolve()
RUN = ["run", "spec.toml", "--runs", "runs", "--device", "cpu", "--jobs", "2"]
MARKUP = "</script><img src=x onerror=window.ran=1><script>window.ran=1</script> &amp; <!--"
# In pixels. Print is A4 within its margins.
VIEWS = [("screen", 390), ("screen", 800), ("screen", 1400), ("print", 700)]
CUT_OFF = """() => {
    const sticksOut = (element, frame) => {
        const [own, outer] = [element, frame].map(one => one.getBoundingClientRect());
        return own.width > 0 && (own.left < outer.left - 1 || own.right > outer.right + 1);
    };
    const labels = [...document.querySelectorAll("svg text")].filter(label => sticksOut(label, label.closest("svg")));
    const cells = [...document.querySelectorAll("td, th")].filter(cell => sticksOut(cell, cell.closest(".scroll")));
    const blocks = [...document.querySelectorAll("svg, .scroll, p")].filter(block => sticksOut(block, document.body));
    return [...labels, ...cells, ...blocks].map(element => element.textContent);
}"""


def tripos(folder: Path, *arguments: str, status: int = 0) -> Any:
    ended = subprocess.run([BINARY, *arguments, "--json"], cwd=folder, stdout=subprocess.PIPE)
    assert ended.returncode == status
    return json.loads(ended.stdout)


def run_spec(folder: Path, spec: str, status: int = 0) -> Path:
    (folder / "spec.toml").write_text(spec)
    return folder / str(tripos(folder, *RUN, status=status)["run"])


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.write_text("\n".join(map(json.dumps, rows)))


def found(page: Page) -> int:
    return int(page.locator("#count").inner_text().split()[0])


def rows_of(table: Locator) -> list[dict[str, str]]:
    header, *rows = table.evaluate("table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))")
    return [dict(zip(header, row, strict=True)) for row in rows]


def assert_nothing_is_cut_off(page: Page) -> None:
    assert page.locator("svg text").count() > 20
    for media, width in VIEWS:
        page.emulate_media(media="print" if media == "print" else "screen")
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CUT_OFF) == [], (media, width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
