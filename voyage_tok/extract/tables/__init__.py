"""The readers of files that hold rows: CSV, workbooks, JSON, BSON, Parquet and Arrow."""
