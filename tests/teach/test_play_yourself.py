import gymnasium as gym
import pytest
from support.envs import Countdown

from nbviz import teach

UP, RIGHT, DOWN = 0, 1, 2


def status(game):
    return game.children[0].children[1].value


def buttons(game):
    return {b.description: b for b in game.children[0].children[2].children}


def test_an_attempt_has_the_env_s_rewards_and_a_frame_for_each_state():
    game = teach.PlayYourself("CliffWalking-v1")
    game.step(RIGHT)
    assert "step 1 · return so far −100 · at step 0, right earned −100" in status(game)
    for action in [UP, *[RIGHT] * 11, DOWN, UP]:  # The last comes after the end.
        game.step(action)
    (mine,) = game.replay().episodes
    assert (mine.rewards.tolist(), mine.terminated) == ([-100] + [-1] * 13, True)
    assert mine.clip.frames == 15
    assert "the episode has ended" in status(game)
    assert buttons(game)["up [↑]"].disabled


def test_the_agent_starts_where_the_student_did():
    game = teach.PlayYourself("CartPole-v1", agent=lambda _: 0, seed=3, max_steps=5)
    game.step(1)
    mine, theirs = game.replay().episodes
    start = gym.make("CartPole-v1").reset(seed=3)[0].tolist()
    assert mine.observation_rows[0].tolist() == theirs.observation_rows[0].tolist() == start
    assert (mine.actions.tolist(), mine.truncated, theirs.actions.tolist()) == ([1], True, [0] * 5)
    assert game.replay(lambda _: 1).episodes[1].actions.tolist() == [1] * 5


def test_a_replay_between_attempts_leaves_the_next_one_at_its_start():
    game = teach.PlayYourself(Countdown(lengths=[9]), agent=lambda _: 0, max_steps=2)
    with pytest.raises(RuntimeError, match="Take a step first"):
        game.replay()
    game.step(0)
    game.restart()
    assert len(game.replay().episodes[0]) == 1
    for _ in range(3):
        game.step(0)
    assert [episode.rewards.tolist() for episode in game.episodes] == [[1], [1, 2]]
    assert "cut off" in status(game)


@pytest.mark.parametrize(
    ("env", "options", "labels"),
    [
        ("FrozenLake-v1", {}, ["left [←]", "down [↓]", "right [→]", "up [↑]"]),
        ("Blackjack-v1", {}, ["stick [0]", "hit [1]"]),
        (Countdown, {"action_names": ["a", "b"], "keys": {"up": 1}}, ["a", "b [↑]"]),
        (
            lambda: gym.make("FrozenLake-v1", render_mode="ansi"),
            {"keys": {" ": 0}},
            ["left [space]"],
        ),
    ],
)
def test_each_button_names_its_action_and_key(env, options, labels):
    game = teach.PlayYourself(env, **options)
    assert list(buttons(game))[: len(labels)] == labels
    buttons(game)[labels[-1]].click()
    assert game.replay().episodes[0].actions.tolist() == [len(labels) - 1]


def test_an_error_in_the_env_is_shown_in_the_panel_as_text():
    class Broken(Countdown):
        def step(self, action):
            raise OSError("<no> engine")

    game = teach.PlayYourself(Broken)
    buttons(game)["0"].click()
    assert "OSError: &lt;no&gt; engine" in status(game)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Pendulum-v1", {}, "at most 32 Discrete actions"),
        ("CartPole-v1", {"keys": {"a": 2}}, "this env's are 0 to 1"),
        ("CartPole-v1", {"keys": {"Lft": 0}}, "is not a key"),
        ("CartPole-v1", {"agent": "me"}, "policy"),
    ],
)
def test_a_wrong_argument_is_named(env, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        teach.PlayYourself(env, **options)
