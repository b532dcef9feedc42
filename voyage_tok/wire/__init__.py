"""A request on its way through an HTTP library, and an adapter for each such library.

`voyage-tok run` loads this package into other people's environments. So it needs only the standard
library of Python 3.8, and imports nothing from the rest of voyage_tok.
"""
