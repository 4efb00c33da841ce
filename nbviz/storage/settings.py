"""The file with a run's settings and, apart from them, the software that each segment ran."""

from __future__ import annotations

import json
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from nbviz.core.config import Config
from nbviz.core.problems import LogWarnings, check_size
from nbviz.core.redaction import redacted
from nbviz.storage import files

CONFIG_FILE = "nbviz-config.json"
_PACKAGES = (
    *("nbviz", "numpy", "gymnasium", "torch", "jax", "tensorflow", "stable_baselines3"),
    *("sb3_contrib", "sbx", "ray", "torchrl", "tianshou", "lightning", "pettingzoo", "ale_py"),
    *("mujoco", "Box2D", "minigrid", "gymnasium_robotics", "highway_env", "gymnax", "envpool"),
)
_GIT_SECONDS = 2


def read_settings(folder: Path, notes: LogWarnings) -> tuple[Config, list[Any]]:
    """The config, and what is known of each segment. A folder of release 0.1 has neither."""
    path = folder / CONFIG_FILE
    try:
        check_size(path)
        content = json.loads(path.read_bytes())
        config, segments = content["config"], content["segments"]
        if not (isinstance(config, dict) and isinstance(segments, list)):
            raise TypeError("its 'config' or 'segments' is of the wrong type")
        # The file may be from before a kind of secret was known, and a resume writes it again.
        return redacted(config), [redacted(segment) for segment in segments]
    except FileNotFoundError:
        return {}, []
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        notes.add(f"{path} is damaged ({error}), so the run's config is left out.")
        return {}, []


class SettingsWriter:
    """Keeps the file up to date during one segment."""

    def __init__(self, folder: Path, segment: int) -> None:
        self._path, self._segment = folder / CONFIG_FILE, segment
        self._before, self._earlier = read_settings(folder, LogWarnings()) if segment else ({}, [])
        self._git = _git_state()
        self._written: tuple[Config, dict[str, str]] | None = None

    def write(self, config: Config) -> None:
        """A run's config is replaced and never changed in place, so any thread may call this."""
        versions = _versions()
        is_current = self._written and self._written[0] is config and self._written[1] == versions
        if is_current and self._path.exists():
            return
        replaced = {
            key: value
            for key, value in self._before.items()
            if json.dumps(config.get(key)) != json.dumps(value)
        }
        own = {"segment": self._segment, "versions": versions, "git": self._git}
        segments = [*self._earlier, own | {"replaced": replaced}]
        text = json.dumps({"config": config, "segments": segments}, indent=2)
        files.replace(self._path, f"{text}\n".encode())
        self._written = config, versions


def _versions() -> dict[str, str]:
    """Of the packages that are in use. None is imported for this."""
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in _PACKAGES}
    known = {name: str(version) for name, version in found.items() if version is not None}
    return {"python": platform.python_version(), **known}


def _git_state() -> dict[str, object] | None:
    """Of the repository that holds the script, or else the working directory."""
    main = sys.modules.get("__main__")
    script = Path(getattr(main, "__file__", None) or "")
    is_own = script.is_file() and main and main.__spec__ is None
    is_own = is_own and not script.absolute().is_relative_to(sys.prefix)
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        lines = subprocess.run(
            command,
            cwd=script.parent if is_own else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=True,
        ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    commit = next((line.split()[-1] for line in lines if line.startswith(b"# branch.oid")), b"")
    if not commit.isalnum():  # "(initial)", before the first commit.
        return None
    return {"commit": commit.decode(), "dirty": any(not line.startswith(b"#") for line in lines)}
