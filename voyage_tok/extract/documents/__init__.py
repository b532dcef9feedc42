"""The readers of documents: Office files, PDFs, web pages, notebooks and mail.

Each format's module has `read`, which takes an open file and gives its contents. Parsing that may
crash or exhaust memory runs in a subprocess, on plain values, and gives an `Extraction`.
"""
