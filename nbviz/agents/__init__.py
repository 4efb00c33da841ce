"""Small teaching agents, one algorithm a file."""
