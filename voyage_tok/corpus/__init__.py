"""Pricing folders and datasets: walking, reading, sharing out the work, and reporting."""
