"""Other tools' logs: one reader for each format."""
