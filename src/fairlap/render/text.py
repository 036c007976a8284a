"""Numbers and users' text, as they are written everywhere."""

import math
from collections.abc import Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fairlap.view.escaping import plain


def cell(text: object, style: str = "") -> Text:
    """Never read as rich's markup."""
    return Text(plain(str(text)), style=style)


def console(**options: Any) -> Console:
    return Console(markup=False, emoji=False, highlight=False, force_jupyter=False, **options)


def drawn(content: RenderableType, portable: bool = False) -> str:
    """As stdout would show it: in its width, and with colour only on a terminal. If `portable`, the same anywhere."""
    terminal = console(color_system=None, width=100) if portable else console()
    with terminal.capture() as captured:
        terminal.print(content, crop=False)
    return "\n".join(line.rstrip(" ") for line in captured.get().splitlines())


def sparkline(counts: Sequence[float]) -> str:
    """Only an empty bin is blank."""
    most = max(counts, default=0) or 1
    return "".join(" ▁▂▃▄▅▆▇█"[math.ceil(8 * count / most)] for count in counts)


def table(*headers: str, right: Sequence[int] = ()) -> Table:
    """The one look of tables. It has no header row if all the headers are empty."""
    drawn = Table(box=None, pad_edge=False, show_header=any(headers), header_style="dim")
    for index, header in enumerate(headers):
        drawn.add_column(cell(header), justify="right" if index in right else "left", overflow="fold")
    return drawn


def indented(content: RenderableType) -> Padding:
    return Padding(content, (0, 0, 0, 2), expand=False)
