"""What Voyage bills, what it refuses, and how inputs pack into requests."""
