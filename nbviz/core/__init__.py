"""The data and events that every other layer shares."""
