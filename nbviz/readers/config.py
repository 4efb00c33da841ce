"""A run's settings, from whichever file its tool keeps them in. No curve is read."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbviz.core.config import Config, as_config
from nbviz.core.problems import LogError, LogWarnings, check_size
from nbviz.readers.finding import FoundRun, runs_at
from nbviz.readers.text_settings import settings_in
from nbviz.readers.tfevents import EventFileReader, first_values
from nbviz.storage.manifest import RUN_FILE
from nbviz.storage.settings import read_settings

_FILES = ("params.json", "config.json", "hparams.yaml", "config.yaml")
"""Of Ray Tune, Spinning Up, Lightning and Dreamer."""
_SPINNING_UP_PLUMBING = ("logger", "logger_kwargs", "env_fn")


def read_config(path: str | os.PathLike[str]) -> Config:
    """The settings of the one run at ``path``; empty if it has none. Damage is a ``LogError``."""
    place, notes = Path(path), LogWarnings()
    runs = [FoundRun(place, is_nbviz=True)] if (place / RUN_FILE).is_file() else runs_at(place)
    config = config_of(runs[0], notes) if len(runs) == 1 else {}
    if not config and (problem := notes.message()):
        raise LogError(problem)
    return config


def config_of(run: FoundRun, notes: LogWarnings) -> Config:
    if run.is_nbviz:
        return read_settings(run.path, notes)[0]
    if watched := next((file.path for file in run.files if file.path.name == RUN_FILE), None):
        return read_settings(watched.parent, notes)[0]
    folder = run.path if run.path.is_dir() else run.path.parent
    # A file with a name of its own may share its folder with other runs' files.
    if run.path.is_dir() or run.files[0].reader.names_its_folder(run.path.name):
        for path in (folder / name for name in _FILES):
            if path.is_file() and (config := _from_file(path, notes)):
                return config
    events = [file.path for file in run.files if isinstance(file.reader, EventFileReader)]
    if events and run.path.is_dir():  # add_hparams writes into a sub-folder named by the time.
        events += sorted(folder.glob("[0-9]*.[0-9]*/*tfevents*"))
    found: Config = {}
    for path in events:
        with suppress(OSError, ValueError, ModuleNotFoundError):  # Reading the curves says so.
            found |= dict(_from_events(path))
    return as_config(found)


def _from_file(path: Path, notes: LogWarnings) -> Config:
    try:
        check_size(path)
        content = json.loads(path.read_bytes()) if path.suffix == ".json" else _yaml(path)
    except ModuleNotFoundError:
        notes.add(f"The settings in {path} were left out. To read them, run: pip install pyyaml")
        return {}
    except (OSError, ValueError, RecursionError) as error:
        notes.add(f"{path} cannot be read, so its settings are left out: {error}")
        return {}
    if not isinstance(content, dict):
        return {}
    if "logger_kwargs" in content or "env_fn" in content:
        # Spinning Up keeps the env only as the text of an object, where it keeps it at all.
        named = re.search(r"<([\w/]+-v\d+)>", json.dumps(content))
        content = {key: one for key, one in content.items() if key not in _SPINNING_UP_PLUMBING}
        content |= {"env": named[1]} if named and not isinstance(content.get("env"), str) else {}
    return as_config(content)


def _yaml(path: Path) -> Any:
    import yaml  # type: ignore[import-untyped,unused-ignore]

    class Loader(yaml.SafeLoader):  # type: ignore[misc,unused-ignore]
        """Reads a Python object as the name of its class, and builds none."""

    def tagged(loader: Any, tag: str, node: Any) -> Any:
        return loader.construct_sequence(node) if tag == "tuple" else tag.rpartition(":")[2]

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", tagged)  # type: ignore[no-untyped-call,unused-ignore]
    try:
        return yaml.load(path.read_bytes(), Loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _from_events(path: Path) -> Iterator[tuple[str, Any]]:
    """CleanRL's table of hyperparameters, and those of TensorBoard's HParams tab."""
    for value in first_values(path):
        if value.metadata.plugin_data.plugin_name == "text" and value.tensor.string_val:
            text = value.tensor.string_val[0].decode(errors="replace")
            yield from settings_in(value.tag, text).items()
        elif value.tag == "_hparams_/session_start_info":
            from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
            from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

            with suppress(DecodeError):
                data = HParamsPluginData.FromString(value.metadata.plugin_data.content)
                for key, one in sorted(data.session_start_info.hparams.items()):
                    setting = getattr(one, one.WhichOneof("kind") or "string_value")
                    whole = isinstance(setting, float) and setting.is_integer()
                    yield key, int(setting) if whole else setting
