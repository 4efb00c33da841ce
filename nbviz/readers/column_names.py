"""What a column holds, going by its name."""

from __future__ import annotations

import re
from collections.abc import Iterable

TOOL_STEPS = (
    *("time/total_timesteps", "misc/total_timesteps", "total_timesteps", "totalenvinteracts"),
    *("num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime"),
    *("timesteps_total", "num_env_steps_sampled", "timestepssofar", "total/steps"),
)
"""Known counts of env steps. Like the lists below, it has the best first."""
STEPS = (
    *("step", "steps", "global_step", "total_steps", "env_steps", "timesteps", "timestep"),
    *("env_step", "global_steps", "total_step", "total_env_steps", "environment_steps"),
    *("cumulative_steps", "cum_steps", "num_timesteps", "num_steps", "n_steps", "nb_steps"),
    *("trainer/global_step", "train/global_step", "train/step", "train_step", "training_step"),
)
"""These may also be an episode's length, or a step within it."""
OTHER_COUNTS = {
    "frames": ("frame", "frames", "total_frames", "frame_idx", "num_frames"),
    "iterations": ("training_iteration", "time/iterations", "iteration", "iterations", "iter"),
    "updates": ("update", "updates", "num_updates"),
    "epochs": ("epoch", "epochs"),
    "generations": ("generation", "gen"),
}
EPISODES = (
    *("episode", "episodes", "ep", "i_episode", "episode_number", "episode_num", "episode_no"),
    *("episode_idx", "episode_index", "episode_id", "num_episodes", "n_episodes", "episode_count"),
)
WANDB_STEP = "_step"
LENGTHS = (
    *("episode_length", "length", "ep_length", "ep_len", "episode_len", "len", "episode_steps"),
    *("ep_steps", "steps_per_episode", "steps_taken", "episode/length", "episodic_length"),
    *("lengths", "episode_lengths"),
)
TIMES = (
    *("time/time_elapsed", "misc/time_elapsed", "time_elapsed", "timeelapsed", "time_total_s"),
    *("total/duration", "time", "_runtime", "wall_time", "_timestamp", "elapsed_time", "elapsed"),
    *("relative_time_(process)", "relative_time_(wall)"),
)
SEEDS = ("seed", "seeds", "random_seed", "run_seed", "run", "run_id", "run_name", "trial")
PHASES = ("phase", "mode", "split", "stage", "type")
EVALUATION_FLAGS = (
    "is_eval",
    "eval",
    "is_evaluation",
    "evaluation",
    "evaluating",
    "is_test",
    "test",
)
TRAINING_FLAGS = ("is_train", "train", "is_training", "training")
TAGS = ("tag", "metric", "name", "key", "variable")
COUNTS = (
    *(*TOOL_STEPS, *STEPS, *(name for names in OTHER_COUNTS.values() for name in names)),
    *(*EPISODES, WANDB_STEP),
)

HELD_OUT = {"eval", "evaluation", "test", "val", "valid", "validation"}
_RETURN = {"return", "returns", "ret"}
_REWARD = {"reward", "rewards", "rew", "score", "scores"}
_WHOLE = {
    *("episode", "episodes", "episodic", "ep", "total", "cumulative", "cum", "sum", "per", "game"),
    *("train", "training", "rollout", "charts", "env", "raw", "true", "undiscounted", "of"),
    "metrics",
}
_AVERAGED = {
    *("mean", "avg", "ave", "average", "moving", "running", "rolling", "smoothed", "smooth"),
    *("last", "ma", "ema", "window"),
}
_NOT_OF_EPISODES = {"train/ret", "train/rew"}
"""Dreamer's means over imagined steps."""


def words(name: str) -> list[str]:
    """
    >>> words("Train/MeanReward_100")
    ['train', 'mean', 'reward', '100']
    """
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def every(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of ``names`` that are wanted, however they are spelled, in the order of ``wanted``."""
    spelled = {_spelling(name): name for name in names}
    return list(dict.fromkeys(spelled[key] for key in map(_spelling, wanted) if key in spelled))


def pick(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    return next(iter(every(names, wanted)), None)


def returns(names: Iterable[str], *, held_out: bool = False) -> list[str]:
    """The likeliest to be the return. More than one means that the names do not tell.

    >>> returns(["avg_reward", "Total Reward", "best_reward", "eval_reward"])
    ['Total Reward']
    """
    ranked: dict[tuple[bool, bool], list[str]] = {}
    for name in (name for name in names if name not in _NOT_OF_EPISODES):
        own = {word for word in words(name) if not word.isdigit()}
        known = own <= _RETURN | _REWARD | _WHOLE | _AVERAGED | HELD_OUT
        if known and own & (_RETURN | _REWARD) and bool(own & HELD_OUT) == held_out:
            ranked.setdefault((is_averaged(name), not own & _RETURN), []).append(name)
    return ranked[min(ranked)] if ranked else []


def is_averaged(name: str) -> bool:
    return any(word in _AVERAGED or word.isdigit() for word in words(name))


def mentions_return(name: str) -> bool:
    return bool(set(words(name)) & (_RETURN | _REWARD))


def _spelling(name: str) -> str:
    return name[:1].lower() + re.sub(r"[ _#.-]", "", name[1:].lower())
