"""Which runs are seeds of one experiment, and which settings tell the experiments apart."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from nbviz.comparison.settings import Settings, of_experiment
from nbviz.comparison.sources import Member
from nbviz.readers.column_names import ALGORITHMS, ENVS, every

NOT_SET = "(not set)"


def differences(
    members: Sequence[Member], panels: str | None = None, repeats: Collection[str] = ()
) -> dict[Member, Settings]:
    """For each run, no more settings than it takes. Only runs of one panel are told apart.

    ``repeats`` are further keys that count as a seed.
    """
    readable = [member for member in members if member.data]
    settings = {member: member.experiment() for member in readable}
    _add_env_arguments(settings)
    keys = list(dict.fromkeys(key for one in settings.values() for key in one))
    keys = list(dict.fromkeys([*every(keys, ALGORITHMS), *every(keys, ENVS), *keys]))
    panel = {member: str(member.settings().get(panels or "")) for member in readable}
    found: dict[Member, Settings] = {member: {} for member in members}
    parts = [readable]
    for key in (key for key in keys if key not in repeats):
        value = {member: settings[member].get(key, NOT_SET) for member in readable}
        finer: list[list[Member]] = []
        for part in parts:
            by_value: dict[object, list[Member]] = {}
            pairs = {(panel[member], value[member]) for member in part}
            differs = len(pairs) > len({panel[member] for member in part})
            for member in part:
                found[member] |= {key: value[member]} if differs else {}
                by_value.setdefault(value[member] if differs else None, []).append(member)
            finer += by_value.values()
        parts = finer
    return found


def _add_env_arguments(settings: dict[Member, Settings]) -> None:
    """A watched env's are in no config. A run whose env is not known is not told apart by it."""
    envs = {m: m.data.env_info for m in settings if m.data and m.data.env_info}
    if len(envs) == len(settings):
        for member, env in envs.items():
            given = env.kwargs | {"max_episode_steps": env.max_episode_steps}
            own = {f"env.{key}": given[key] for key, _ in sorted(env.task[1])}
            settings[member] |= of_experiment(own, None)
