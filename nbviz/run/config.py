"""Keeping a run's config, and saying where a resumed run's differs from the stored one."""

from __future__ import annotations

from nbviz.core import checks
from nbviz.core.config import Config, as_config, differences
from nbviz.core.history import HistoryData

_SHOWN = 12
_OF_RESUMING = ("resume", "overwrite")
"""Flags of a script that differ between any run and its resumption."""
_OF_AN_ENV = ("env_kwargs", "norm_obs", "norm_reward")
"""An agent's settings have these only where they apply, so the stored ones may no longer hold."""


class RunConfig:
    """What this process sets lies over what the folder held, and the user's over a library's."""

    def __init__(self, history: HistoryData) -> None:
        self._history = history
        self._stored: Config = {}
        self._defaults: Config = {}
        self._given: Config = {}
        self._told: set[str] = set()

    def add(self, settings: object, *, as_defaults: bool = False) -> None:
        (self._defaults if as_defaults else self._given).update(as_config(settings))
        # A later addition, such as add_hparams, may be one that the earlier segment never reached.
        self._publish(new_keys_differ=False)

    def resume(self) -> None:
        """The history has just been filled from the folder."""
        self._stored = self._history.config
        self._publish(new_keys_differ=bool(self._stored))

    def _publish(self, *, new_keys_differ: bool) -> None:
        own = self._defaults | self._given
        outdated = _OF_AN_ENV if "env" in self._defaults else ()
        stored = {key: value for key, value in self._stored.items() if key not in outdated}
        self._history.config = stored | own  # A new dict: the writer's thread may read it.
        compared = {
            key: value
            for key, value in own.items()
            if (new_keys_differ or key in self._stored) and key not in _OF_RESUMING
        }
        found = [one for one in differences(self._stored, compared) if one not in self._told]
        if found:
            self._told.update(found)
            more = f"; and {len(found) - _SHOWN} more" if len(found) > _SHOWN else ""
            checks.warn(
                f"This run is resumed with other settings: {'; '.join(found[:_SHOWN])}{more}. "
                "Its config now has the new ones. To keep the trainings apart, use another "
                "directory."
            )
