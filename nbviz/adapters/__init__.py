"""Users' policies, models and envs, behind the few calls that nbviz makes."""
