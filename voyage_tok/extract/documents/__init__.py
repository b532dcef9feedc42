"""The readers of documents: Office files, PDFs, web pages, notebooks and mail.

Each format's module has `read`, which takes an open file and gives its contents. The parsing runs
in a subprocess, on plain values, and gives an `Extraction`.
"""
