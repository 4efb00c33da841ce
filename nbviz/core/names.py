"""What a logged name means. Tables, event files, the writer and the dashboard all ask here."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

CURVES = ("return", "length", "eval_return", "eval_length")
HELD_OUT = {"eval", "evaluation", "test", "val", "valid", "validation"}
MODEL_METRICS = ("model/grad_norm/", "model/update_ratio/", "model/dormant/")
"""How the names of ``watch_model``'s metrics begin. A layer's name follows."""
TUNE_PREFIX = "ray/tune/"

_OF_TOOLS = (
    *CURVES,
    *("episode_return", "episode_length"),  # nbviz through Tune
    *("rollout/ep_rew_mean", "rollout/ep_len_mean", "eval/mean_reward", "eval/mean_ep_length"),
    *("eprewmean", "EpRewMean", "mean 100 episode reward", "rollout/return"),  # baselines
    *("ep_reward_mean", "ep_rewmean", "episode_reward"),  # Stable-Baselines 2
    *("AverageEpRet", "EpLen", "AverageTestEpRet", "TestEpLen"),  # Spinning Up
    *(  # RLlib
        f"{place}episode_{quantity}_mean"
        for place in ("evaluation/env_runners/", "evaluation/", "env_runners/", "")
        for quantity in ("return", "reward", "len")
    ),
    *("charts/episodic_return", "charts/episodic_length", "eval/episodic_return"),  # CleanRL
    *("Environment/Cumulative Reward", "Environment/Episode Length"),  # ML-Agents
    *("Metrics/AverageReturn", "Metrics/AverageEpisodeLength"),  # TF-Agents
    *("Train/mean_reward", "Train/mean_episode_length"),  # RSL-RL
    *("training/returns_stat/mean", "training/lens_stat/mean"),  # Tianshou
    *("episode/score", "episode/length"),  # Dreamer
    *("eval/return", "eval/episode_return", "eval/episode_reward"),  # The last is Brax's.
)
"""Where a log has several names for one curve, the first of these wins."""
_IMAGINED = {"train/ret", "train/rew"}
"""Dreamer's means over imagined steps."""

_RETURN = {"return", "returns", "ret"}
_REWARD = {"reward", "rewards", "rew", "score", "scores"}
_LENGTH = {"length", "lengths", "len", "lens"}
_EPISODE = {"episode", "episodes", "episodic", "ep"}
_SUMMED = {"total", "cumulative", "cum", "sum"}
_AVERAGED = {
    *("mean", "avg", "ave", "average", "moving", "running", "rolling", "smoothed", "smooth"),
    *("last", "ma", "ema", "window"),
}
_NEUTRAL = {
    *("train", "training", "rollout", "charts", "metrics", "env", "environment", "game", "stat"),
    *("raw", "true", "undiscounted", "of", "per", "taken"),
}
_KNOWN = _EPISODE | _SUMMED | _AVERAGED | _NEUTRAL | HELD_OUT
_ANOTHER_QUANTITY = {
    *("max", "min", "std", "best", "median", "num", "intrinsic", "curiosity", "discounted"),
    *("norm", "normalized", "normalised", "cost", "loss", "predicted", "target"),
}
_NEVER_RETURNS = {"cost", "costs", "loss", "losses", "intrinsic", "std"}
_MEASURES = {
    *("steps", "timesteps", "epsilon", "epsilons", "accuracy", "acc", "entropy", "time", "times"),
    *("durations", "success", "successes", "values", "error", "errors", "regret", "regrets"),
    *("penalty", "penalties", "violations", "collisions", "distances", *_LENGTH),
}
_LOSS = {"loss", "losses", "objective", "objectives", "obj"}
_NOT_LOSS = {"entropy", "kl", "clipfrac", "variance", "values", "alpha"}
"""Single-file scripts keep these under ``losses/`` too."""

_RUN_TOGETHER = re.compile(r"(ep|episode)?(rew|reward|ret|return|len|length)(mean)?")
_PHASES = "|".join(["train", "training", *sorted(HELD_OUT)])
_PHASE = re.compile(
    rf"^(?P<first>{_PHASES}|episode(?=/))[_/ ]|[/_ ](?<!q_)(?P<last>{_PHASES})$", re.IGNORECASE
)


class Meaning(NamedTuple):
    quantity: str
    """``"return"`` or ``"length"``."""
    held_out: bool
    averaged: bool
    of_episodes: bool
    """Whether the name says so, as ``total_reward`` does and ``reward`` does not."""
    prefixed: bool
    """Whether it begins with words of the user's own, as ``agent_0/episode_return`` does."""


def as_unicode(name: str) -> str:
    r"""With escapes for the stray bytes of a file's name, which no table, page or font takes.

    >>> print(as_unicode("caf\udce9"), as_unicode("café"))
    caf\udce9 café
    """
    return name.encode(errors="backslashreplace").decode()


def words(name: str) -> list[str]:
    """
    >>> words("Train/MeanReward_100"), words("eprewmean")
    (['train', 'mean', 'reward', '100'], ['ep', 'rew', 'mean'])
    """
    found: list[str] = []
    for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name):
        parts = _RUN_TOGETHER.fullmatch(word.lower())
        found += filter(None, parts.groups()) if parts else [word.lower()]
    return found


@lru_cache(maxsize=32_768)
def meaning(name: str) -> Meaning | None:
    """``None`` unless the name is that of a return or of an episode's length."""
    every = words(name.removeprefix(TUNE_PREFIX))
    if name in _IMAGINED or _ANOTHER_QUANTITY.intersection(every):
        return None
    nouns = _RETURN | _REWARD | _LENGTH | {"steps"}
    unknown = [n for n, word in enumerate(every) if not (word in _KNOWN | nouns or word.isdigit())]
    own = every[unknown[-1] + 1 :] if unknown else every
    used = set(own)
    is_length = bool(used & _LENGTH or ("steps" in used and used & {*_EPISODE, "taken"}))
    if is_length == bool(used & (_RETURN | _REWARD)) or ("steps" in used and used & _SUMMED):
        return None
    if "steps" in used and not is_length:
        return None
    if unknown and not (used & _EPISODE or name.lower().endswith(("/return", "/returns"))):
        return None
    # A number is a window in reward_100, and an agent's in agent_0/episode_return.
    averaged = bool(_AVERAGED.intersection(every)) or (not unknown and any(map(str.isdigit, own)))
    return Meaning(
        quantity="length" if is_length else "return",
        held_out=bool(HELD_OUT.intersection(every)),
        averaged=averaged,
        of_episodes=bool(used & (_EPISODE | _SUMMED | _RETURN)),
        prefixed=bool(unknown),
    )


def of_each_episode(name: str) -> str | None:
    """Whether each point under this name is one training episode's return, or its length.

    >>> [of_each_episode(n) for n in ("charts/episodic_return", "total_reward", "EpLen")]
    ['return', 'return', 'length']
    >>> [of_each_episode(n) for n in ("rollout/ep_rew_mean", "eval/episodic_return", "reward")]
    [None, None, None]
    """
    found = meaning(name)
    if found and found.of_episodes and not (found.held_out or found.averaged):
        return found.quantity
    return None


def likeliest(names: Iterable[str], curve: str) -> list[str]:
    """The names that best fit one of the ``CURVES``. Several mean that the names do not tell.

    >>> likeliest(["avg_reward", "Total Reward", "best_reward", "eval_reward"], "return")
    ['Total Reward']
    """
    wanted = curve.removeprefix("eval_"), curve.startswith("eval_")
    ranked: dict[tuple[int, ...], list[str]] = {}
    for name in names:
        found = meaning(name)
        if found and (found.quantity, found.held_out) == wanted:
            ranked.setdefault(_rank(name, found), []).append(name)
    return ranked[min(ranked)] if ranked else []


def _rank(name: str, found: Meaning) -> tuple[int, ...]:
    bare = name.removeprefix(TUNE_PREFIX)
    if bare in _OF_TOOLS:
        return 0, _OF_TOOLS.index(bare), bare != name
    is_reward = not _RETURN.intersection(words(name))
    return 1, found.prefixed, found.averaged, not found.of_episodes, is_reward


def mentions_return(name: str) -> bool:
    return bool((_RETURN | _REWARD).intersection(words(name)))


def quantity_in(title: str) -> str:
    """What a list holds, by a title such as its file's name: returns, unless that says otherwise.

    >>> [quantity_in(title) for title in ("ppo_costs", "cost_returns", "dqn_0", "scores_50_steps")]
    ['costs', 'cost', 'return', 'return']
    """
    others = _NEVER_RETURNS if mentions_return(title) else _NEVER_RETURNS | _MEASURES
    return next((word for word in words(title) if word in others), "return")


@lru_cache(maxsize=1024)
def is_loss(name: str) -> bool:
    """
    >>> [is_loss(n) for n in ("train/value_loss", "LossPi", "objC", "qloss", "glossary")]
    [True, True, True, True, False]
    >>> [is_loss(f"losses/{n}") for n in ("critic", "alpha_loss", "explained_variance")]
    [True, True, False]
    """
    if name.startswith(MODEL_METRICS):
        return False
    own = words(name)
    if name.startswith("losses/") and _NOT_LOSS.intersection(own):
        own = own[1:]
    return any(word in _LOSS or word.endswith("loss") for word in own)


def is_held_out(name: str) -> bool:
    """
    >>> [is_held_out(n) for n in ("val_loss", "Loss/val", "Loss/train", "value_loss", "q_val")]
    [True, True, False, False, False]
    """
    phase = _PHASE.search(name)
    return bool(phase and (phase["first"] or phase["last"]).lower() in HELD_OUT)


@lru_cache(maxsize=1024)
def stem(name: str) -> str:
    """The name without the word that says training or evaluation.

    >>> [stem(n) for n in ("val_loss", "train/loss", "Loss/train", "episode/is_success")]
    ['loss', 'loss', 'Loss', 'is_success']
    """
    return _PHASE.sub("", name, count=1)
