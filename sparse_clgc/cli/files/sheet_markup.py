"""What a worksheet's XML says, and python-calamine does not hand over."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

_CELL = r'<(?:\w+:)?c\b([^>]*\br="([A-Z]+)(\d+)"[^>]*)'
_FORMULA = re.compile(
    _CELL + r">\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v>([^<]+))?"
)
_STALE = re.compile(r'fullCalcOnLoad="(1|true)"')


class SheetMarkup:
    """The XML of one sheet. Rows and columns count from 0."""

    def __init__(self, bundle: ZipFile, title: str) -> None:
        def read(ending: str) -> bytes:
            names = [x for x in bundle.namelist() if f"/{x}".lower().endswith(ending.lower())]
            return bundle.read(min(names, key=len)) if names else b"<none/>"

        book = read("/workbook.xml")
        sheets = ElementTree.fromstring(book).iterfind(".//{*}sheet")
        keys = {key for x in sheets if x.get("name") == title for key in x.attrib.values()}
        links = ElementTree.fromstring(read("/workbook.xml.rels"))
        target = next((x.get("Target", "") for x in links if x.get("Id") in keys), "")
        self._cells = read("/" + target.lstrip("./")).decode(errors="replace")
        self._styles = ElementTree.fromstring(read("/styles.xml"))
        self._is_stale = bool(_STALE.search(book.decode(errors="replace")))

    def count_rows(self) -> int:
        """Count the rows, with the blank ones at the end that the writer has stored."""
        return max(map(int, re.findall(r'row\b[^>]*\br="(\d+)"', self._cells)), default=0)

    def uncalculated_formulas(self) -> Iterator[tuple[int, int]]:
        """Yield the row and column of each formula that has no saved value."""
        if not re.search(r"[<:]f[ >/]", self._cells):
            return
        for attributes, letters, line, value in _FORMULA.findall(self._cells):
            # A writer that cannot calculate stores 0, and asks for a calculation on opening.
            if value in ("", "0") if self._is_stale else not value and 't="str"' not in attributes:
                yield int(line) - 1, _column_number(letters)

    def padded_numbers(self) -> Iterator[tuple[int, int, int]]:
        """Yield the row, column and width of each cell whose format shows 41 as 00041."""
        formats = self._styles.iterfind("{*}numFmts/{*}numFmt")
        codes = {x.get("numFmtId"): x.get("formatCode", "") for x in formats}
        styles = [codes.get(x.get("numFmtId"), "") for x in self._styles.iterfind("{*}cellXfs/*")]
        widths = {str(at): len(x) for at, x in enumerate(styles) if re.fullmatch("00+", x)}
        for attributes, letters, line in re.findall(_CELL, self._cells) if widths else ():
            if (style := re.search(r'\bs="(\d+)"', attributes)) and style[1] in widths:
                yield int(line) - 1, _column_number(letters), widths[style[1]]


def _column_number(letters: str) -> int:
    return sum((ord(x) - ord("A") + 1) * 26**power for power, x in enumerate(letters[::-1])) - 1
