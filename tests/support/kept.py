"""A run's kept training episodes, as its replay has them."""

import numpy as np
import pytest

import nbviz

SMALL = {"frame_size": 32, "frame_skip": 1_000}


def draw_without_opengl(monkeypatch):
    """MuJoCo's own renderer needs a variable set before it is imported, and takes seconds."""
    from gymnasium.envs.mujoco import MujocoEnv

    monkeypatch.setattr(MujocoEnv, "render", lambda _: np.zeros((16, 16, 3), np.uint8))


def kept(source, env=None, **options):
    """Each kept episode with its row of the history, and its tags."""
    shown = nbviz.replay(source, env, training=True, **SMALL, max_seconds=600, **options)
    sample = shown.data.curve.training.kept
    return [(one.row, one.tags, shown.data.embedded[place, 0]) for place, one in enumerate(sample)]


def assert_all_repeat(source, history, env=None):
    """An episode gets frames only if each of its steps gave what it gave in the training."""
    episodes = kept(source, env)
    table = history.episodes
    for row, _, episode in episodes:
        assert episode.clip is not None, episode.why_no_frames
        assert episode.episode_return == table.episode_return[row]
        assert episode.rewards.sum() == pytest.approx(table.episode_return[row], abs=1e-5)
        assert len(episode) == table.length[row]
    returns = [episode.episode_return for *_, episode in episodes]
    assert (min(returns), max(returns)) == (table.episode_return.min(), table.episode_return.max())
    return episodes
