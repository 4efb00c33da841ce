"""What ``check`` knows of each kind of function: its cases, its rule and its usual mistakes."""
