"""The clips that a run leaves in its folder."""

import gymnasium as gym
import numpy as np
import pytest
from support.envs import Countdown, Unseen

import nbviz
from nbviz.core.internal import internal
from nbviz.display import video
from nbviz.envs import frames
from nbviz.playback.stored_clips import StoredClips


def shade(lengths=(3,)):
    class Shade(Countdown):
        """Its picture tells the last action."""

        def reset(self, **options):
            self.picture = np.zeros((16, 16, 3), np.uint8)
            return super().reset(**options)

        def step(self, action):
            self.picture = np.full((16, 16, 3), 20 * action, np.uint8)
            return super().step(action)

    env = Shade(lengths, render_mode="rgb_array")
    env.action_space = gym.spaces.Discrete(9)
    return env


def evaluated(folder, plan, env=None, **options):
    """``plan`` has the steps before each evaluation, and the action that it takes."""
    action = [0]
    evaluator = nbviz.Evaluator(lambda _: action[0], env or shade(), episodes=1)
    with nbviz.Run(evaluator=evaluator, directory=folder, show=False, **options) as run:
        for steps, action[0] in plan:
            assert internal(run).context.clips.wait(150)
            run.advance(steps)
            run.evaluate()
        assert internal(run).context.clips.wait(150)
    return run


def stored(folder):
    return StoredClips(internal(nbviz.load(folder)))


def shades(clips):
    ready = clips.ready().items()
    return {row: round(list(video.read(clip.video))[-1].mean() / 20) for row, clip in ready}


def test_each_evaluation_has_its_own_clip_through_a_replacement_a_rewind_and_an_overwrite(tmp_path):
    run = evaluated(tmp_path, [(10, 1), (10, 2), (0, 3)])
    assert shades(stored(tmp_path)) == shades(internal(run).context.clips) == {0: 0, 1: 1, 2: 3}
    with pytest.warns(UserWarning, match="goes back"):
        run = evaluated(tmp_path, [(0, 4), (10, 5)], resume=10)
    assert shades(stored(tmp_path)) == shades(internal(run).context.clips) == {0: 0, 1: 4, 2: 5}
    evaluated(tmp_path, [], overwrite=True)
    assert shades(stored(tmp_path)) == {0: 0}
    assert len(list(tmp_path.rglob("*.mp4"))) == 1


def test_a_run_that_nobody_watches_stores_17_frames_a_second(tmp_path):
    evaluated(tmp_path, [], shade((150,)))
    [clip] = stored(tmp_path).ready().values()
    assert (clip.frames, clip.frames / clip.fps) == (51, pytest.approx(3, abs=0.1))


def test_the_folder_says_why_it_has_no_clip(tmp_path):
    evaluated(tmp_path, [], Unseen())
    clips = stored(tmp_path)
    assert not clips.ready()
    assert "renders nothing" in clips.failure


def test_a_damaged_clip_is_left_out(tmp_path):
    evaluated(tmp_path, [(10, 1)])
    next(tmp_path.glob("evaluations/clip-0-*.json")).write_text('{"fps": ')
    assert shades(stored(tmp_path)) == {1: 1}


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0"])
def test_a_packed_screen_gives_the_same_frame(name):
    env = gym.make(name, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    frames.pack_screen(env)
    assert env.unwrapped.screen.get_bytesize() == 3
    assert np.array_equal(env.render(), before)
