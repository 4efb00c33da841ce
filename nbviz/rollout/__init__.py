"""The one loop that plays episodes, and what records it."""
