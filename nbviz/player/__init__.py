"""The replay: a video with traces on one cursor, which runs in the browser alone."""
