"""Trainings in processes of their own. Their folders are the only channel to them."""
