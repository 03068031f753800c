"""The option --rename, which renames and merges classes as they are read."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.runtime.errors import InputError
from ...inputs.messages import some
from ...inputs.spelling import canonical


class Renaming:
    """Applies rules of the form OLD=NEW, all at once, and remembers which of them were used.

    Either name may hold "=", so a rule is cut wherever its first part is a class that was read.
    """

    def __init__(self, rules: Sequence[str] = (), are_sets: bool = False) -> None:
        self.unused = dict.fromkeys(rules)
        self._are_sets = are_sets  # of labels, as in a|b
        self._readings: dict[str, dict[str, str]] = defaultdict(dict)  # by OLD, each rule's NEW
        for rule in rules:
            cuts = [(rule[:at], rule[at + 1 :]) for at, sign in enumerate(rule) if sign == "="]
            if not (cuts := [(old, new) for old, new in cuts if old.strip() and new.strip()]):
                raise InputError(f"--rename takes two names, as OLD=NEW; got {rule!r}.")
            for old, new in cuts:
                self._readings[canonical(old)][rule] = new.strip()

    def __call__(self, cells: Any) -> Any:
        """Rename a column of labels, which may be a list of text or an array."""
        if not self._readings or cells is None:
            return cells
        if isinstance(cells, np.ndarray):
            if cells.ndim != 1:
                raise InputError("--rename needs one label a row, and not a matrix of shares.")
            cells = cells.astype(str) if cells.dtype.kind == "S" else cells
            cells = [canonical(cell) if cell == cell else "" for cell in cells.tolist()]
        renamed = {
            cell: "|".join(map(self._rename, cell.split("|") if self._are_sets else [cell]))
            for cell in set(cells)
        }
        return [renamed[cell] for cell in cells]

    def _rename(self, name: str) -> str:
        rules = self._readings.get(canonical(name), {})
        if len(set(rules.values())) > 1:
            raise InputError(f"--rename gives {name!r} the names {some(rules.values())}. Keep one.")
        for rule in rules:
            self.unused.pop(rule, None)
        return next(iter(rules.values()), name)
