"""The look and the charts that the report and the live page share, and the report itself."""
