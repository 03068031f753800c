"""The name of a row as plain data that a saved file can hold, and back."""

import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

# The types that their own text describes, each with the function that reads that text.
_READERS: dict[str, Any] = {
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "datetime64": np.datetime64,
    "Decimal": Decimal,
    "UUID": UUID,
}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "frozenset": frozenset}


def pack_name(name: Any) -> Any:
    """Return a number, text, or a dict from a type's name to its parts. Other types become text."""
    name = name.item() if isinstance(name, np.number | np.bool_ | np.str_) else name
    if name is None or isinstance(name, str | int | float):
        return name
    kind = type(name).__name__
    if isinstance(name, tuple | frozenset):
        return {"tuple" if isinstance(name, tuple) else "frozenset": list(map(pack_name, name))}
    if kind in _READERS:
        return {kind: [str(name)]}
    if kind == "bytes":
        return {kind: [name.hex()]}
    if kind == "Timestamp":
        is_named_zone = hasattr(name.tz, "key") or hasattr(name.tz, "zone")
        return {kind: [name.isoformat(), str(name.tz) if is_named_zone else None, name.unit]}
    if kind == "Timedelta":
        return {kind: [str(name), name.unit]}
    if kind == "Period":
        return {kind: [name.ordinal, name.freqstr]}
    if kind == "Interval":
        return {kind: [pack_name(name.left), pack_name(name.right), name.closed]}
    return {kind: []} if kind in ("NaTType", "NAType") else repr(name)


def unpack_name(packed: Any) -> Any:
    """Undo `pack_name`. Without pandas, a name of one of its types comes back as text."""
    if not isinstance(packed, dict):
        return packed
    ((kind, parts),) = packed.items()
    parts = list(map(unpack_name, parts))
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](parts)
    if kind in _READERS:
        return _READERS[kind](*parts)
    if kind == "bytes":
        return bytes.fromhex(*parts)
    try:
        import pandas
    except ImportError:
        return " ".join(map(str, parts))
    if kind == "Timestamp":
        text, zone, unit = parts
        time = pandas.Timestamp(text).as_unit(unit)
        return time.tz_convert(zone) if zone else time
    if kind == "Timedelta":
        return pandas.Timedelta(parts[0]).as_unit(parts[1])
    if kind == "Period":
        return pandas.Period(ordinal=parts[0], freq=parts[1])
    if kind == "Interval":
        return pandas.Interval(*parts)
    return {"NaTType": pandas.NaT, "NAType": pandas.NA}[kind]
