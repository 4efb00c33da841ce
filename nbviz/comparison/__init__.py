"""Several runs side by side: compare, follow and the explorer."""
