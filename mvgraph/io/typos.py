"""Options of `read` that name nothing in the files."""

from mvgraph.io import ids
from mvgraph.io.contents import Contents
from mvgraph.io.excerpts import listing
from mvgraph.io.options import Options
from mvgraph.io.tables.table import Table, matches


def check_options(
    options: Options, found: list[Contents], tables: dict[Table, Table], details: list[Table]
) -> None:
    """Refuse views of one name, and options that name nothing: a typo must not pass in silence.

    `tables` gives for each table as it was parsed its form with the samples in rows.
    """
    parts = [part for contents in found for part in contents.parts]
    origins: dict[str, str] = {}
    for part in parts:
        if part.name in origins:
            raise ValueError(
                f"{origins[part.name]} and {part.origin} both give a view {part.name!r}. "
                "Rename one, or name the views in a dict."
            )
        origins[part.name] = part.origin
    if not parts:
        origin = next(iter(tables)).origin
        raise ValueError(f"No column of {origin} is left as a feature. Keep one.")
    files = listing(dict.fromkeys(origins.values()), 3)

    for option in "skip_columns", "keep_columns", "categories":
        # An option for all tables must fit some, and one for a file must fit some of its sheets.
        scopes = [(getattr(options, option), list(tables))]
        for name, own in options.by_table.items():
            named = [table for table in tables if name in (table.name, *table.options.names)]
            scopes.append((own.get(option, ()) if named else (), named))
        for patterns, asked in scopes:
            for pattern in patterns:
                columns = (n for t in asked for n in (*t.names, *tables[t].names))
                if not any(matches(column, [pattern]) for column in columns):
                    places = listing([table.origin for table in asked] or origins.values(), 3)
                    raise ValueError(f"{option}={[pattern]!r} names no table column in {places}.")
    turned = options.transpose if isinstance(options.transpose, list) else []
    if unknown_views := [name for name in turned if name not in origins]:
        raise ValueError(f"transpose={unknown_views!r} names none of the views {listing(origins)}.")
    known = {*origins, *(n for t in (*tables, *details) for n in (t.name, *t.options.names))}
    if unknown_tables := [name for name in options.by_table if name not in known]:
        raise ValueError(
            f"An option is given for {unknown_tables[0]!r}, but there are only "
            f"{listing(sorted(known))}."
        )
    if len(found) == len(tables) and (
        unused := set(options.views or ()) - {t.name for t in tables}
    ):
        raise ValueError(
            f"views={sorted(unused)!r} names no sheet or view in {files}. List the files wanted."
        )
    cutting = options.id_pattern
    if cutting and not any(any(ids.matches(p.ids, cutting)) for p in parts if p.ids is not None):
        raise ValueError(f"id_pattern={cutting!r} matches no sample ID in {files}.")
