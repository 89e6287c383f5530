"""The statistics of discoverers."""
