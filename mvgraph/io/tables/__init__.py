"""Tables of values and of labels, read in two stages that `views` runs.

First each file becomes a `Table` of cells under a header, whatever they mean: `delimited` (with
`text`, `head` and `cells`) and `stored` parse it, `closing` drops its totals, and `long` pivots it.
Then all tables are judged together: `orientation` finds the side that holds the samples, `columns`
turns a table that has them in columns, `keys` picks the IDs, and `rows` makes the view.

Formats, IDs that recur and values decide. A word or a vague sign only makes the reader ask, and
what it leaves out goes into the table's `remarks`, which become one warning.
"""
