"""Joins a form with its repeats, to any depth, so that each innermost row has all that the rows above it say."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from more_itertools import map_reduce

from schemas.errors import BadInput
from worker.intake.entries import SUBMISSION, Entries
from worker.intake.photo_columns import photo_columns
from worker.intake.surveys.tool import Tool
from worker.spreadsheets.cells import is_missing_text
from worker.spreadsheets.faults import Faults
from worker.spreadsheets.reading import Row, Table


@dataclass(eq=False, slots=True)
class _Node:
    table: int
    row: Row
    children: list["_Node"] = field(default_factory=list)


def join_repeats(tool: Tool, tables: Sequence[Table], faults: Faults) -> list[Entries]:
    forms = [number for number, table in enumerate(tables) if not tool.is_repeat(table)]
    if not forms:
        raise BadInput(f"{tables[0].name} is a repeat of a form. Give the form's own file, or the whole export.")
    nodes = [_Node(number, row) for number, table in enumerate(tables) for row in table.rows]
    roots = [node for node in nodes if node.table in forms]
    if len(forms) < len(tables):
        _link(tool, tables, nodes, forms, faults)
    photos_of = [[*(found := photo_columns(table)).judged, *found.set_aside] for table in tables]
    # A list of a household's members, say, adds nothing to a claim.
    telling = {
        n for n, table in enumerate(tables) if n in forms or photos_of[n] or table.columns.keys() & {"claim", "plot"}
    }
    paths = (path for root in roots for path in _paths(root, telling))
    by_tables = map_reduce(paths, lambda path: tuple(node.table for node in path))
    rejected = {tool.submission(root.row) for root in roots if tool.is_rejected(root.row)} - {""}
    joined = (
        _joined(tool, [(tables[n], photos_of[n]) for n in numbers], by_tables.get(numbers, []))
        for numbers in sorted(by_tables or [(forms[0],)])
    )
    return [Entries(table, rejected, tool.has_own_folders, tool.shared_folder) for table in joined]


def _link(tool: Tool, tables: Sequence[Table], nodes: Sequence[_Node], forms: Sequence[int], faults: Faults) -> None:
    node_called: dict[Hashable, _Node] = {
        key: node for node in nodes for key in tool.keys(tables[node.table], node.row) if key
    }
    for node in (node for node in nodes if node.table not in forms):
        above = (node_called.get(key) for key in tool.parent_keys(tables[node.table], node.row))
        if parent := next(filter(None, above), None):
            parent.children.append(node)
        else:
            faults.add(tables[node.table].error(node.row, "the row that it is a repeat of is not in the export."))


def _paths(node: _Node, telling: set[int]) -> Iterator[tuple[_Node, ...]]:
    """Each way down from a row to an innermost one that tells of a claim."""
    below = [path for child in node.children for path in _paths(child, telling)]
    yield from ((node, *path) for path in below)
    if not below and node.table in telling:
        yield (node,)


def _joined(tool: Tool, levels: Sequence[tuple[Table, list[str]]], paths: Sequence[tuple[_Node, ...]]) -> Table:
    """One table for the rows under one chain of repeats. An inner row's answer comes before an outer's."""
    columns: dict[str, str] = {}
    taken: dict[str, None] = {}
    renamings: list[dict[str, str]] = []
    for table, photo_headers in reversed(levels):
        # The form's photo and the repeat's are two photos, whatever they are called.
        renamed = {header: f"{table.title}/{header}" for header in photo_headers if header in taken}
        for name, header in (tool.columns(table) | table.columns).items():
            if name != "photo" and name in columns:
                renamed[header] = columns[name]
            columns.setdefault(name, renamed.get(header, header))
        taken |= dict.fromkeys(renamed.get(header, header) for header in table.headers)
        renamings.insert(0, renamed)

    def row_of(path: tuple[_Node, ...]) -> Row:
        cells: dict[str, str] = {}
        for node, renamed in zip(path, renamings, strict=True):
            own = ((renamed.get(header, header), cell) for header, cell in node.row.cells.items())
            cells |= {header: cell for header, cell in own if header not in cells or not is_missing_text(cell)}
        return Row(path[-1].row.line, cells | {SUBMISSION: tool.submission(path[0].row)})

    innermost = levels[-1][0]
    return Table(
        innermost.name, list(taken), columns | {"submission": SUBMISSION}, list(map(row_of, paths)), innermost.title
    )
