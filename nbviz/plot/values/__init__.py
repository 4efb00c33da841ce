"""The parts of ``plot.ValueMap``: where it asks the policy, what it keeps, and how it draws."""
