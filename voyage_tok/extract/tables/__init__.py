"""The readers of files that hold rows: CSV, workbooks, JSON, BSON, Parquet and Arrow.

Each reader makes a `Table` of its file (rows.py). `selection.select` chooses the text of any
table, and `texts.texts_of` turns its rows into inputs.
"""
