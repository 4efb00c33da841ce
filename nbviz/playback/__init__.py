"""Replays: choosing episodes, rendering them again, and the player that shows them."""
