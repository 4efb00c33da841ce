"""Playing an evaluation's episodes together, each on a copy, with one forward pass for all."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from nbviz.core.episode import REASONS, Decision, Episode
from nbviz.core.info import BatchTally, InfoRules
from nbviz.core.numbers import to_scalar
from nbviz.core.protocols import BatchPolicy
from nbviz.envs import batches
from nbviz.envs.api import checked_reset
from nbviz.envs.library import Env
from nbviz.rollout.recording import BatchRecorder
from nbviz.rollout.repeat import Diverged, repeat
from nbviz.rollout.returns import ReturnReader, read_return

_WHOLE, _LONGEST, _START = 2, 2_000, 20
"""Of the episodes that are played again as a check, the first two go far, and the rest not."""


def play_together(
    copies: Sequence[Env],
    policy: BatchPolicy,
    seed: int,
    cap: int,
    reader: ReturnReader | None,
    rules: InfoRules,
) -> tuple[list[Episode], list[Any]]:
    """The episodes of the seeds from ``seed`` on, and their last observations."""
    space, discrete = copies[0].observation_space, _is_discrete(copies[0])
    observations: Sequence[Any] = _begin(copies, policy, seed)
    recorder = BatchRecorder(seed, observations, getattr(policy, "gamma", None))
    live, steps = list(range(len(copies))), [env.step for env in copies]
    last: list[Any] = [None] * len(copies)
    tally = BatchTally(rules, len(copies))
    scores: dict[int, float] = {}
    for length in itertools.count(1):
        batch = batches.stack(observations, space)
        decision = policy.decide_batch(batch, live)
        actions = decision.action.tolist() if discrete else decision.action.copy()
        recorder.before(live, batch, observations, decision)
        results = [step(action) for step, action in zip(steps, actions, strict=True)]
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        recorder.after([r if type(r) is float else to_scalar("The reward", r) for r in rewards])
        tally.add_each(infos, live)
        if not (any(terminated) or any(truncated) or length >= cap):
            continue
        going_on = []
        for row, episode in enumerate(live):
            ended = bool(terminated[row] or truncated[row])
            if not ended and length < cap:
                going_on.append(row)
                continue
            last[episode] = observations[row]
            recorder.end(episode, observations[row], bool(terminated[row]), capped=not ended)
            if reader is not None:
                scores[episode] = read_return(reader, infos[row])
        if not going_on:
            break
        live, observations = [live[row] for row in going_on], [observations[r] for r in going_on]
        steps = [copies[episode].step for episode in live]
    episodes = recorder.finish()
    for index, played in enumerate(episodes):
        played.summaries = tally.summaries(index)
    for episode, score in scores.items():
        episodes[episode].episode_return = score
    return episodes, last


def batches_agree(copies: Sequence[Env], policy: BatchPolicy, seed: int) -> bool:
    """Whether the policy gives a row of a batch what it gives that observation alone."""

    def last_row(used: Sequence[Env]) -> Decision:
        first = seed + len(copies) - len(used)
        batch = batches.stack(_begin(used, policy, first), used[0].observation_space)
        return batches.decision_at(policy.decide_batch(batch, range(len(used))), len(used) - 1)

    row, alone = last_row(copies), last_row(copies[-1:])
    pairs = ((getattr(row, name), getattr(alone, name)) for name in ("action", *REASONS))
    return all(
        np.allclose(ours, theirs, rtol=1e-3, atol=1e-4, equal_nan=True)
        for ours, theirs in pairs
        if theirs is not None
    )


def repeats_in_turn(env: Env, episodes: Sequence[Episode]) -> bool:
    """Whether one env gives these episodes one after another.

    It does not if it remembers earlier episodes, or if the copies shared anything.
    """
    try:
        for number, episode in enumerate(episodes):
            steps = _LONGEST if number < _WHOLE else _START
            for _ in itertools.islice(repeat(env, episode, episode.seed or 0), steps + 1):
                pass
    except Diverged:
        return False
    return True


def _begin(copies: Sequence[Env], policy: BatchPolicy, seed: int) -> list[Any]:
    observations = [checked_reset(env, seed + i)[0] for i, env in enumerate(copies)]
    policy.begin_batch(len(copies), lambda name: [env.get_wrapper_attr(name)() for env in copies])
    return observations


def _is_discrete(env: Env) -> bool:
    return isinstance(env.action_space, spaces.Discrete)
