"""Files on disk: the run folder, and one reader for each other tool's log."""
