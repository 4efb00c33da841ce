"""Users' policies, models and envs, behind the few calls that nbviz makes."""

from nbviz.adapters.versions import check_gymnasium

check_gymnasium()
