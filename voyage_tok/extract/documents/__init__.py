"""The readers of files that are one text: Office files, PDFs, web pages, notebooks and mail."""
