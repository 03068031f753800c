"""What each column of a table is for: an id, a label, a feature, an end of an edge and so on.

All guessing from the names and the contents of columns happens here. An option that names a
column always wins, and a guess that the contents contradict stops the run.
"""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from ...core.runtime.errors import InputError, warn
from ...inputs.messages import some
from ...inputs.preparation.notation import is_missing, is_number, is_vector
from ...inputs.spelling import canonical
from .dataset import Request, loosely, whole_columns
from .own_tables import LABEL_NAMES, OUR_COLUMNS, is_ours, is_sheet, verdict_columns
from .table import Grid, Table
from .writing import as_written

_MOST_COMPARED = 8  # columns that are kept in memory to test a join
_MOST_KEYS = 20  # columns that are kept in memory because they may be ids
_FEWEST_CAPTIONS = 4  # with fewer labels than this, all may differ by chance
_MOST_RELATIONS = 30

# The names of an edge list's columns, as `_split_words` spells them.
_END = re.compile(
    r"(source|target|src|dst|tgt|dest|destination|origin|from|to|start|end|head|tail)"
    r"( ?node)?( ?id)?|(node|id) [12]"
).fullmatch
_DISTANCE = re.compile(r"\b(dist|distance|dissimilarity|len|length|cost|duration)s?\b").search
_WEIGHT = re.compile(
    r"\b(weight|count|freq|frequency|similarity|strength|affinity)s?\b"
    r"|^(w|wt|n|value|score|(n|num|number of) \w+|(v|x|f|c|col|column|unnamed)? ?\d*)$"
).search
_REMARK = re.compile(
    r"\b(key|label|type|timestamp|date|datetime|year|at|relation|predicate|interaction)$"
    r"|^(time|ts|since|(e|edge|link) ?id)$"
).search
# Words for a node's part in an edge, which do not say what kind of thing the node is.
_PART_IN_EDGE = re.compile(
    r"\b(\w|\d+|id|node|vertex|source|target|src|dst|from|to|start|end|left|right|row|col\w*)\b"
)
_RELATIVE = re.compile(
    r"friend|follow|parent|child|neighbo|cit(ing|ed)|send|recei|recip|call|manager|other|refer"
).search


@dataclass
class Roles:
    """The places of a table's columns, by what they are for."""

    ids: int | None = None
    labels: int | None = None
    groups: int | None = None
    features: list[int] = field(default_factory=list)
    texts: list[int] = field(default_factory=list)  # features that are read as words
    shown: list[int] = field(default_factory=list)  # copied into a sheet, whatever else they are
    keys: list[int] = field(default_factory=list)  # what a file of labels may mean by its ids
    compared: list[int] = field(default_factory=list)  # columns that test a join
    verdicts: list[int] = field(default_factory=list)  # they say whose word a label is
    ends: list[int] = field(default_factory=list)
    weight: list[int] = field(default_factory=list)  # one column, or none
    spare: list[int] = field(default_factory=list)  # candidates, in case a guess is wrong
    id_name: str | None = None  # in a file of labels, if a name says that `ids` are ids

    @property
    def single(self) -> list[int]:
        """The places of the ids, the labels and the groups."""
        return [place for place in (self.ids, self.labels, self.groups) if place is not None]

    @property
    def others(self) -> list[int]:
        """The places of all that is read as it stands, and not as a feature."""
        return [*self.single, *self.shown, *self.keys, *self.compared, *self.verdicts]


def roles_in_data(table: Table, request: Request, need_ids: bool, shared: Sequence[str]) -> Roles:
    """Assign the columns of the table to label. Files of labels join on the `shared` columns."""
    plain = list(map(loosely, table.names))
    chosen = table.find(whole_columns(request.fitted or [], table.names) or request.columns)
    excluded = table.find(request.exclude)
    offered = {name for place, name in enumerate(plain) if place not in excluded}
    is_elsewhere = request.labels_elsewhere and loosely(request.label_column or "") not in offered
    optional = [name for name in request.optional if loosely(name) in plain]
    roles = Roles(
        ids=_find_one(table, request.id_column),
        labels=None if is_elsewhere else _find_one(table, request.label_column),
        groups=_find_one(table, request.group_column),
        texts=table.find(request.text_columns),
        shown=table.find([*(request.show or ()), *optional]),
        keys=table.find(list(shared)),
    )
    if clash := [table.names[place] for place in chosen + roles.texts if place in roles.single]:
        raise InputError(f"The column {some(clash)} cannot be a feature and an id, label or group.")
    roles.verdicts = _find_verdicts(plain, roles.labels)
    if roles.ids is None:
        roles.ids = _guess_ids(table, roles, {*excluded, *chosen}, need_ids)

    if chosen or request.features or (roles.texts and request.prepare is not True):
        roles.features = [place for place in chosen if place not in excluded + roles.texts]
    else:
        roles.features = _remaining_columns(table, roles, excluded)
    table.find([table.names[place] for place in roles.features])  # refuses repeated names
    if not (roles.features or roles.texts or request.features or request.links):
        raise InputError(
            f"{table.source} has no feature columns, only {some(table.names)}. "
            "An edge list goes to `sparse-clgc label` with --edges."
        )

    if need_ids and roles.ids is None:
        unused = set(range(len(plain))) - {*roles.features, *roles.single, *roles.texts}
        roles.keys = sorted({*roles.keys, *sorted(unused)[:_MOST_KEYS]})
    common = set(map(loosely, request.compared))
    compared = [at for at, name in enumerate(plain) if name in common and at != roles.labels]
    roles.compared = sorted(compared, key=roles.features.__contains__)[:_MOST_COMPARED]
    return roles


def _find_one(table: Table, name: str | None) -> int | None:
    return table.find([name])[0] if name else None


def _find_verdicts(plain: list[str], label: int | None) -> list[int]:
    return [] if label is None else list(map(plain.index, verdict_columns(plain, plain[label])))


def _called_id(table: Table) -> list[int]:
    return [place for place, name in enumerate(table.names) if loosely(name) == "id"]


def _guess_ids(table: Table, roles: Roles, ruled_out: set[int], need_ids: bool) -> int | None:
    """Take a column called id, else one that a file of labels names, else a saved index."""

    def names_rows(cells: list[str]) -> bool:
        # An index of numbers is seldom meant as ids, unless something refers to the rows.
        are_numbers = all(is_vector(x) or all(map(is_number, x.split("|"))) for x in cells)
        are_names = not are_numbers and len(set(cells)) == len(cells)
        return all(map(str.strip, cells)) and (need_ids or are_names)

    indexes = [place for place in table.index_columns if names_rows(table.sample(place))]
    for place in _called_id(table) + roles.keys + indexes:
        if place not in {*ruled_out, *roles.single, *roles.texts}:
            name = table.names[place]
            table.notes.append(
                f"ids are from the {f'column {name!r}' if name else 'unnamed column'}"
            )
            return place
    return None


def _remaining_columns(table: Table, roles: Roles, excluded: list[int]) -> list[int]:
    """List the columns that have no other role, and are no index."""
    taken = {*roles.single, *roles.keys, *roles.texts, *excluded}
    plain = list(map(loosely, table.names))
    if "guess" in [plain[place] for place in roles.verdicts]:  # our result, with the data beside it
        taken |= {place for place, name in enumerate(plain) if name in OUR_COLUMNS}
    aside = {*table.index_columns, *_called_id(table), *table.find(table.partitions)} - taken
    if aside:
        listed = some(table.names[place] for place in sorted(aside))
        table.notes.append(f"left out as an index or unnamed: {listed}")
    return [place for place in range(len(plain)) if place not in taken and place not in aside]


def has_label_column(table: Table, column: str, in_data: bool) -> bool:
    """Tell whether a file of labels has the --label-column. `in_data` says if the data has it."""
    plain = list(map(loosely, table.first_row))
    if in_data:
        return loosely(column) in plain and not is_sheet(plain)
    return loosely(column) in plain or not {"id", "label"} <= set(plain)


def shared_column(table: Table, data_names: Sequence[str], request: Request) -> str | None:
    """Return the data's name for the ids of a file of labels, if both have that column."""
    plain = list(map(loosely, table.first_row))
    if len(plain) < 2 or {"id", loosely(request.id_column or "id")} & set(plain):
        return None
    label = _find_label(plain, request)
    excluded = set(map(loosely, request.exclude or ()))
    own = {loosely(name): name for name in data_names if not name.isdigit()}
    places = [
        place
        for place, name in enumerate(plain)
        if name in own and place != label and (not place or name not in excluded)
        if name and not name.startswith(("unnamed", "indexlevel"))
    ]
    # With two columns, a label such as "a" in a first row that is no header must not count.
    if len(plain) == 2 and label is None and places == [1]:
        cells = table.sample(1)[isinstance(table, Grid) :]
        are_ids = len(set(cells)) == len(cells) and plain[1] not in cells
        if not (are_ids and (all(map(str.isdigit, cells)) or len(plain[1]) > 1)):
            return None
    if len(places) > 1 and len(plain) > 2:
        raise InputError(
            f"{table.source} and the data share the columns {some(own[plain[p]] for p in places)}. "
            "Name the one that identifies a row with --id-column."
        )
    return own[plain[places[0]]] if places else None


def _find_label(plain: list[str], request: Request) -> int | None:
    wanted = [loosely(request.label_column)] if request.label_column else LABEL_NAMES
    return next((plain.index(name) for name in wanted if name in plain), None)


def roles_in_labels(table: Table, request: Request, shared: str | None) -> Roles:
    """Assign the columns of a file of labels. `request.label_column` must be this file's.

    `ids` stays None where nothing says which of several columns holds them.
    """
    plain = list(map(loosely, table.names))
    id_names = [
        name for name in (request.id_column, "id", shared) if name and loosely(name) in plain
    ]
    roles = Roles(labels=_find_one(table, request.label_column))
    if id_names:
        roles.id_name, roles.ids = id_names[0], plain.index(loosely(id_names[0]))
    if roles.labels is None:
        roles.labels = _find_label(plain, request)
    if roles.labels is None and is_ours(plain) and "value" in plain:  # a regression's result
        roles.labels = plain.index("value")
    roles.verdicts = _find_verdicts(plain, roles.labels)

    # `to_frame` and `annotate` name their rows by an index, which pandas writes first.
    if roles.ids is None and any(plain[place].endswith("status") for place in roles.verdicts):
        named_first = [0] if plain[0] not in {*OUR_COLUMNS, *LABEL_NAMES} else []
        is_result = len(roles.verdicts) > 1 or plain[roles.verdicts[0]] != "status"
        places = [*table.index_columns, *named_first] if is_result else []
        roles.ids = next((place for place in places if place != roles.labels), None)

    rest = [place for place in range(len(plain)) if place not in roles.single]
    if len(rest) > 2 - len(roles.single):
        rest = [place for place in rest if place not in table.index_columns] or rest
    if len(rest) == 2 - len(roles.single):  # the columns without a name come as id, then label
        roles.ids = rest.pop(0) if roles.ids is None else roles.ids
        roles.labels = rest.pop(0) if roles.labels is None else roles.labels
    if roles.labels is None:
        raise InputError(
            f"{table.source} has the columns {some(table.names)}. Say which hold the id and the "
            "label, with --id-column and --label-column."
        )
    roles.spare = [place for place in rest if plain[place] not in OUR_COLUMNS]
    ours = {"id", *OUR_COLUMNS}
    roles.compared = [at for at in rest if plain[at] not in ours and at not in table.index_columns]
    return roles


def are_swapped(
    table: Table, roles: Roles, keys: list[str], cells: list[str], ids: Container[str]
) -> bool:
    """Tell whether, of two columns without names, the first is the label and the second the id."""

    def are_known(column: list[str]) -> bool:
        return 2 * sum(canonical(cell) in ids for cell in column) > len(column)

    is_named = roles.id_name or loosely(table.names[roles.labels or 0]) in LABEL_NAMES
    if is_named or are_known(keys) or len(set(cells)) < len(cells):
        return False
    return are_known(cells) or len(set(keys)) < len(keys)


def warn_of_captions(table: Table, roles: Roles, cells: list[str], request: Request) -> None:
    """Warn if each label differs, as captions do, while another column repeats as classes do."""
    are_captions = len(set(cells)) == len(cells) >= _FEWEST_CAPTIONS and not is_number(cells[0])
    if request.label_column or not are_captions or is_ours(list(map(loosely, table.names))):
        return
    for place in roles.compared:
        sample = table.sample(place)
        if len({cell for cell in sample if not is_missing(cell)}) in range(2, len(sample)):
            warn(
                f"Every {table.names[roles.labels or 0]!r} in {table.source} differs, as captions "
                f"do. If the classes are in {table.names[place]!r}, name it with --label-column."
            )
            return


def compared_names(table: Table, roles: Roles) -> dict[str, int]:
    """Return the places of the columns that can test a join, by their loose names."""
    return {loosely(as_written(table.names[place])): place for place in roles.compared}


def names_an_end(name: str) -> bool:
    """Tell whether a column's name is a usual one for an end of an edge."""
    return bool(_END(_split_words(name)))


def _split_words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[^\W\d_]+|\d+", name)).lower()


def roles_in_edges(table: Table, request: Request) -> Roles:
    """Assign the two ends of an edge list, and its weight if it has one."""
    words = list(map(_split_words, table.names))
    if request.columns:
        usable = table.find(request.columns)
        roles = Roles(ends=usable[:2], weight=usable[2:])
    else:
        left_out = [at for at in table.index_columns if at < 2 or "index" in words[at]]
        left_out += table.find(request.exclude) + table.find(table.partitions)
        usable = [at for at in range(len(words)) if at not in left_out]
        roles = _guess_edge_columns(table, words, usable)
    if len(roles.ends) != 2 or len(roles.weight) > 1:
        raise InputError(
            f"An edge list needs two columns of ids and may have one of weights; {table.source} "
            f"has {some(table.names)}. Name them with --columns, as source,target[,weight]."
        )
    names = [table.names[at] for at in roles.ends + roles.weight]
    if roles.weight and _DISTANCE(words[roles.weight[0]]):
        raise InputError(
            f"{names[2]!r} in {table.source} is a distance, and a weight is a similarity. Convert "
            "it, as by exp(-d / mean(d)), to a column 'weight', or leave it out with --exclude."
        )
    if roles.weight and not request.columns and not _WEIGHT(words[roles.weight[0]]):
        raise InputError(
            f"{names[2]!r} in {table.source} may be no weight. If more of it means more alike, "
            f"pass --columns {','.join(names)!r}. If not, name only the two ends there."
        )
    if unused := [table.names[at] for at in usable if at not in roles.ends + roles.weight]:
        table.notes.append(f"left out as no weights: {some(unused)} (see --columns)")
    return roles


def _guess_edge_columns(table: Table, words: list[str], usable: list[int]) -> Roles:
    candidates = [at for at in usable if not _REMARK(words[at])]
    roles = Roles(ends=[at for at in usable if _END(words[at])])
    if len(roles.ends) != 2:
        # Of "id,a,b", any two could be the ends.
        roles.ends = candidates[:2] if len(candidates) == 2 or "id" not in words else []
        roles.spare = candidates[2:3]
    rest = [at for at in candidates if at not in roles.ends and words[at] != "id"]
    rest = [at for at in rest if any(map(is_number, table.sample(at)))]
    roles.weight = [at for at in rest if _WEIGHT(words[at])] or rest
    return roles


def check_no_relation(table: Table, roles: Roles, values: dict[int, set[str]]) -> None:
    """Refuse a guessed end that holds the kind of each edge, as in "a binds b".

    `values` has the distinct cells of the two ends and of the spare column after them.
    """
    (spare,) = roles.spare
    for end, other in (roles.ends, roles.ends[::-1]):
        is_few = len(values[end]) < len(values[spare])
        is_handful = len(values[end]) <= _MOST_RELATIONS
        spare_holds_nodes = 2 * len(values[spare] & values[other]) >= len(values[spare])
        if values[end].isdisjoint(values[other]):
            is_relation = is_few and (spare_holds_nodes or (is_handful and not roles.weight))
        else:  # kinds that are numbered, as the nodes are
            is_relation = (
                is_handful and spare_holds_nodes and 3 * len(values[end]) <= len(values[spare])
            )
        if is_relation:
            cure, kept = ([table.names[at] for at in x] for x in ((other, spare), roles.ends))
            raise InputError(
                f"Column {table.names[end]!r} of {table.source} holds only "
                f"{some(sorted(values[end]), 3)}, which look like relations and not like nodes. "
                f"If so, pass --columns {','.join(cure)}; if they are nodes, pass --columns "
                f"{','.join(kept + [table.names[at] for at in roles.weight])}."
            )


def name_two_kinds(names: list[str]) -> bool:
    """Tell whether the ends' names, such as user_id and item_id, are of two kinds of thing."""
    words = list(map(_split_words, names))
    kinds = {_PART_IN_EDGE.sub("", name).strip() for name in words if not _END(name)} - {""}
    return len(kinds) == 2 and not any(map(_RELATIVE, kinds))
