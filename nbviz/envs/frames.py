"""An env's rendering, as RGB bytes or as text."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nbviz.core.arrays import Pixels
from nbviz.core.numbers import to_numpy


def renders(render_mode: str | None) -> bool:
    """Whether ``render`` returns something in this mode. ``human`` opens a window instead."""
    return render_mode not in (None, "human")


def has_screen() -> bool:
    if sys.platform in ("win32", "darwin"):
        return "SSH_CONNECTION" not in os.environ
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def render(env: Any) -> Pixels | str | None:
    """The env's state now, as text or as a (height, width, 3) array that nothing else holds."""
    mode = env.render_mode
    if not renders(mode):
        return None
    if not has_screen():  # Else SDL reports on stderr that it finds no screen and no sound card.
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    try:
        with _mujoco_without_screen():
            frame = env.render()
    except Exception as error:
        if "OpenGL" in str(error) or "EGL" in str(error):
            error.add_note("With no screen, MuJoCo needs EGL or OSMesa. MUJOCO_GL chooses one.")
        raise
    if hasattr(env, "num_envs") and frame is not None:
        frame = frame[0]
    if mode.endswith("_list"):
        frame = frame[-1] if frame else None
    if hasattr(frame, "getvalue"):
        frame = frame.getvalue()
    if hasattr(frame, "savefig"):
        frame = _pixels_of(frame)
    return frame if frame is None or isinstance(frame, str) else to_rgb(frame)


def pack_screen(env: Any) -> None:
    """Make a classic-control env that has rendered once give the same frames three times as fast.

    Most of its time goes into copying a screen of four bytes a pixel to an array of three.
    """
    inner = env.unwrapped
    is_classic = type(inner).__module__.startswith("gymnasium.envs.classic_control.")
    if is_classic and inner.render_mode == "rgb_array" and getattr(inner, "screen", None):
        import pygame

        inner.screen = pygame.Surface(inner.screen.get_size(), 0, 24, (0xFF, 0xFF00, 0xFF0000, 0))


@contextmanager
def _mujoco_without_screen() -> Iterator[None]:
    """Gymnasium would try GLFW, which then aborts the process. It asks at an env's first frame."""
    is_needed = sys.platform == "linux" and "mujoco" in sys.modules and not has_screen()
    if not is_needed or "MUJOCO_GL" in os.environ:
        yield
        return
    os.environ["MUJOCO_GL"] = os.environ.get("PYOPENGL_PLATFORM") or _offscreen_backend()
    try:
        yield
    finally:
        os.environ.pop("MUJOCO_GL", None)  # A child process would import that backend with MuJoCo.


@functools.cache
def _offscreen_backend() -> str:
    try:
        ctypes.CDLL("libOSMesa.so.6")
    except OSError:
        return "egl"
    return "osmesa"


def _pixels_of(figure: Any) -> Pixels:
    from matplotlib.backends.backend_agg import RendererAgg

    width, height = map(round, figure.bbox.size)
    renderer: Any = RendererAgg(width, height, figure.dpi)
    figure.draw(renderer)
    return np.asarray(renderer.buffer_rgba())


def to_rgb(frame: object) -> Pixels:
    """Grey, RGB or RGBA in bytes, floats or booleans, as RGB bytes.

    Floats run from 0 to 1, or to 255 if any is well above 1. Transparency is laid over white.
    """
    image = to_numpy(frame)
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim == 3 and image.shape[2] not in (1, 3, 4) and image.shape[0] in (1, 3, 4):
        image = np.moveaxis(image, 0, -1)
    numeric = image.dtype.kind in "biuf"
    if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or not image.size or not numeric:
        raise ValueError(
            f"render() gave {image.dtype} values of shape {image.shape}. A frame must be text, or "
            "numbers of shape (height, width), (height, width, 3) or (height, width, 4)."
        )
    if image.dtype != np.uint8:
        values = np.nan_to_num(image.astype(np.float32))
        unit = image.dtype.kind in "bf" and values.max() <= 2
        image = np.clip(values * (255 if unit else 1), 0, 255).round().astype(np.uint8)
    if image.shape[2] == 4:
        alpha = image[..., 3:] / np.float32(255)
        image = (image[..., :3] * alpha + 255 * (1 - alpha)).round().astype(np.uint8)
    if image.shape[2] == 3 and image.flags.c_contiguous:
        return image.copy()
    # Channel by channel, since pygame's transposed frames copy three times faster that way.
    rgb = np.empty((*image.shape[:2], 3), dtype=np.uint8)
    for channel in range(3):
        rgb[..., channel] = image[..., channel % image.shape[2]]
    return rgb
