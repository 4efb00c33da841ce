"""Letting go of nbviz's own envs, without harm to the user's."""

from __future__ import annotations

import gc
import sys
from contextlib import ExitStack

from nbviz.envs.api import AnyEnv


def close(env: AnyEnv) -> None:
    """Close an env that nbviz has had made. A copy is only released: it may share a simulator."""
    release(env)
    with ExitStack() as undo:
        if (pygame := sys.modules.get("pygame")) is not None:
            # Gymnasium's envs shut pygame down when they close, for the whole process.
            for module in (pygame, pygame.display):
                undo.callback(setattr, module, "quit", module.quit)
                setattr(module, "quit", lambda: None)  # noqa: B010
        env.close()


def release(env: AnyEnv) -> None:
    """Free a MuJoCo env's OpenGL context, and give the turn back to the one that had it.

    Gymnasium draws into whichever context is current, and frees into it too. Left to itself, a
    second env that renders would turn the first one's frames black.
    """
    renderer = getattr(env.unwrapped, "mujoco_renderer", None)
    own = list(vars(renderer).get("_viewers", {}).values()) if renderer is not None else []
    if not own:
        return
    for viewer in own:
        viewer.make_context_current()
        viewer.con.free()
        viewer.close()
    vars(renderer).update(_viewers={}, viewer=None)
    for other in gc.get_referrers(type(renderer)):
        if isinstance(other, type(renderer)) and (viewer := vars(other).get("viewer")):
            viewer.make_context_current()
