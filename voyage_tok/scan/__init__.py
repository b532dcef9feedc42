"""From files to a report: cut each file's texts into chunks, price them, and add them up.

`scan.Scan` drives a run. It divides the files into `parts`, which `workers` hand to `reading`.
There each text is cut (`chunking`) and billed (`pricing`). `stream` puts the results back in the
files' order, and that one stream feeds the report (`accounts`), the manifest (`changes`), the
caller's own pipeline (`chunks`) and the batch files.
"""
