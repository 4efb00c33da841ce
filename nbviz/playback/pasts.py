"""Which episodes to play first, so that an env is as it was when it played the next one."""

from __future__ import annotations

from collections.abc import Sequence

from nbviz.core.episode import Episode
from nbviz.envs.library import Env
from nbviz.envs.user_code import is_users
from nbviz.envs.views import layers

_MOST_STEPS = 10_000
"""Of earlier episodes, to be played on the mere chance that the env remembers them."""


def pasts(env: Env, earlier: Sequence[Episode]) -> list[Sequence[Episode]]:
    """The ways to try, in order: none of the episodes that came before, or all.

    An env of the user's may carry over what no observation or reward of the episode gives away,
    such as a goal that was never found. So that the episode repeats without them proves nothing.
    """
    if not earlier:
        return [()]
    *_, base = layers(env)
    if is_users(type(base).__module__) and sum(map(len, earlier)) <= _MOST_STEPS:
        return [earlier, ()]
    return [(), earlier]
