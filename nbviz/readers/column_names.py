"""What a column holds, going by its name."""

from __future__ import annotations

import re
from collections.abc import Iterable

from nbviz.core.names import HELD_OUT as HELD_OUT
from nbviz.core.names import likeliest, meaning
from nbviz.core.names import mentions_return as mentions_return
from nbviz.core.names import words as words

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


def every(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of ``names`` that are wanted, however they are spelled, in the order of ``wanted``."""
    spelled = {_spelling(name): name for name in names}
    return list(dict.fromkeys(spelled[key] for key in map(_spelling, wanted) if key in spelled))


def pick(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    return next(iter(every(names, wanted)), None)


def returns(names: Iterable[str], *, held_out: bool = False) -> list[str]:
    return likeliest(names, "eval_return" if held_out else "return")


def is_averaged(name: str) -> bool:
    found = meaning(name)
    return bool(found and found.averaged)


def _spelling(name: str) -> str:
    return name[:1].lower() + re.sub(r"[ _#.-]", "", name[1:].lower())
