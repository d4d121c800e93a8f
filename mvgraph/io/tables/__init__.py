"""Tables of values and of labels, read in two stages.

First each file becomes a `Table` of cells under a header, whatever they mean: `delimited` (with
`text`, `head` and `cells`) and `stored` parse it, `closing` drops its totals, and `long` pivots it.
Then all tables are judged together: `orientation` finds the side that holds the samples, and `rows`
(with `keys`) or `columns` tells the values from the annotations around them.
"""
