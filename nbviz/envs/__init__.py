"""Users' envs: making and copying them, and looking through their wrappers."""

from nbviz.envs.versions import check_gymnasium

check_gymnasium()
