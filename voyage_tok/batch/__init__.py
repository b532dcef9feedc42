"""The folder of files for the Batch API: its format, writing it, and reconciling it."""
