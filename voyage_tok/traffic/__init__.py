"""Voyage's API as a server: the mock, the metering proxy, and the launcher of `run`."""
