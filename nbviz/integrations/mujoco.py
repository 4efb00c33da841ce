"""The entry in the registry of Gymnasium's MuJoCo envs."""

from __future__ import annotations

import gc
from typing import Any

from nbviz.envs.library import Library


class _MuJoCo(Library):
    def release(self, env: Any) -> None:
        """Free its OpenGL context, and give the turn back to the one that had it.

        Gymnasium draws into whichever context is current, and frees into it too. Left to itself, a
        second env that renders would turn the first one's frames black.
        """
        renderer = getattr(env, "mujoco_renderer", None)
        own = list(vars(renderer).get("_viewers", {}).values()) if renderer is not None else []
        if not own:
            return
        for viewer in own:
            viewer.make_context_current()
            viewer.con.free()
            viewer.close()
        vars(renderer).update(_viewers={}, viewer=None)
        # OpenGL keeps no record of the renderers, and the user's own may be among them.
        for other in gc.get_referrers(type(renderer)):
            if isinstance(other, type(renderer)) and (viewer := vars(other).get("viewer")):
                viewer.make_context_current()


LIBRARY = _MuJoCo()
