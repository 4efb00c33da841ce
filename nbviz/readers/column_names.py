"""The columns that place a row: in a run, in a series, and along x. The best name comes first."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

STEPS = (
    *("time/total_timesteps", "misc/total_timesteps", "total_timesteps", "totalenvinteracts"),
    *("num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime"),
    *("timesteps_total", "num_env_steps_sampled", "timestepssofar", "total/steps"),
    *("total_env_steps", "env_steps", "env_step", "environment_steps", "global_step"),
    *("global_steps", "total_steps", "total_step", "cumulative_steps", "cum_steps"),
    *("num_timesteps", "timesteps", "timestep", "step", "steps", "num_steps", "n_steps"),
    *("nb_steps", "trainer/global_step", "train/global_step", "train/step", "train_step"),
    "training_step",
)
EPISODES = (
    *("global_episode", "total_episodes", "episode", "episodes", "ep", "i_episode"),
    *("episode_number", "episode_num", "episode_no", "episode_idx", "episode_index", "episode_id"),
    *("num_episodes", "n_episodes", "episode_count", "time/episodes", "total/episodes"),
    *("episodes_total", "env_runners/num_episodes_lifetime", "num_episodes_lifetime"),
)
WANDB_STEP = "_step"
"""wandb counts its ``log`` calls, unless the script passes a step."""
_COUNTS = {
    "steps": STEPS,
    "frames": ("frame", "frames", "total_frames", "frame_idx", "num_frames"),
    "iterations": ("training_iteration", "time/iterations", "iteration", "iterations", "iter"),
    "updates": ("update", "updates", "num_updates"),
    "epochs": ("epoch", "epochs"),
    "generations": ("generation", "gen"),
    "episodes": EPISODES,
    "wandb steps": (WANDB_STEP,),
}
COUNTS = tuple(name for names in _COUNTS.values() for name in names)
OFTEN_LENGTHS = ("steps", "timesteps", "num_steps", "n_steps", "nb_steps", "frames", "num_frames")
SOMETIMES_LENGTHS = ("step", "timestep", "total_steps", "total_timesteps")
"""Scripts give an episode's length these names too."""
TIMES = (
    *("time/time_elapsed", "misc/time_elapsed", "time_elapsed", "timeelapsed", "time_total_s"),
    *("total/duration", "time", "_runtime", "wall_time", "_timestamp", "elapsed_time", "elapsed"),
    *("relative_time_(process)", "relative_time_(wall)"),
)

ALGORITHMS = ("algorithm", "algo", "agent", "method")
ENVS = ("env", "env_id", "env_name", "env.id", "env.name", "environment", "task", "game")
RUNS = ("run", "run_id", "run_name", "name", "trial", "trial_id", "rep", "repeat", "repetition")
SEEDS = ("seed", "seeds", "random_seed", "run_seed")
SETTINGS = (
    *("variant", "model", "policy", "config", "experiment", "exp_name", "condition", "label"),
    *("group", "optimizer", "lr", "learning_rate", "alpha", "gamma", "discount", "lambda", "tau"),
    *("epsilon", "batch_size", "buffer_size", "hidden_size", "ent_coef", "clip_range"),
)

PHASES = ("phase", "mode", "split", "stage", "type")
TAGS = ("tag", "metric", "name", "key", "variable")


def every(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of ``names`` that are wanted, however they are spelled, in the order of ``wanted``.

    >>> every(["Episode #", "loss", "Global Step"], COUNTS)
    ['Global Step', 'Episode #']
    """
    ranks = _ranks(tuple(wanted))
    found = {ranks[key]: name for name in names if (key := _spelling(name)) in ranks}
    return [found[rank] for rank in sorted(found)]


def pick(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    return next(iter(every(names, wanted)), None)


def is_among(name: str, wanted: Iterable[str]) -> bool:
    return _spelling(name) in _ranks(tuple(wanted))


def unit(name: str) -> str:
    """What a column counts. One of the user's own counts what its name says."""
    return next((label for label, names in _COUNTS.items() if is_among(name, names)), name)


@lru_cache
def _ranks(wanted: tuple[str, ...]) -> dict[str, int]:
    return {key: rank for rank, key in enumerate(dict.fromkeys(map(_spelling, wanted)))}


@lru_cache(maxsize=32_768)
def _spelling(name: str) -> str:
    return name[:1].lower() + re.sub(r"[ _#.-]", "", name[1:].lower())
