"""From files to a report: cut each file's texts into chunks, price them, and add them up.

`scan` drives a run. It checks the `options`, makes the `plan`, and divides the files into `parts`,
which `workers` hand to `reading`. There each text is cut (`chunking`) into `pieces`, which are
billed (`pricing`). `stream` puts the results back in the files' order. That one stream feeds the
`report` (`accounts`), the caller's own pipeline (`chunks`) and the batch files.

Two things are loaded only when they are asked for:

- With `since` or `save`, `changes` holds the chunks' `ids` against a `manifest`. `naming` keeps
  ids apart, `removal` guards the store, and `journal` and `drafts` let a run die at any moment.
- With `sample`, `sampling` prices what `drawing` picks.
"""
