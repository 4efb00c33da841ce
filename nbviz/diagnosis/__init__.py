"""``diagnose``: the evidence of a run, a file for each kind of finding, and the report."""
