"""``nbviz.SummaryWriter`` beside torch's. TensorBoard's own reader says what the files hold."""

import inspect
import subprocess
import sys
import threading
from pathlib import Path

import fsspec
import gymnasium as gym
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from support.envs import Countdown, drive
from support.figures import titles
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter as TorchWriter
from torch.utils.tensorboard import summary

import nbviz
from nbviz.core.internal import internal

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:The run goes back")


def writer_in(folder, **options):
    return nbviz.SummaryWriter(folder, show=False, **options)


def events(folder):
    return EventAccumulator(str(folder)).Reload()


def points(history, name):
    return history.metrics.query("name == @name")[["step", "value"]].to_numpy().tolist()


def episodes(history):
    return history.episodes[["step", "episode_return", "length"]].fillna(-1).to_numpy().tolist()


def script(writer):
    """A policy gradient that logs as CleanRL's scripts do."""
    torch.manual_seed(0)
    writer.add_text("hyperparameters", "|param|value|\n|-|-|\n|lr|0.01|\n|env_id|CartPole-v1|")
    network = torch.nn.Linear(4, 2)
    # Where each step pays 1, the Length panel would repeat the Return panel, and is left out.
    env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: 2 * reward)
    env, optimiser = (
        gym.wrappers.RecordEpisodeStatistics(env),
        torch.optim.SGD(network.parameters(), 0.01),
    )
    observation, _ = env.reset(seed=0)
    for step in range(150):
        choices = torch.distributions.Categorical(logits=network(torch.tensor(observation)))
        observation, _, terminated, truncated, info = env.step((action := choices.sample()).item())
        (loss := -choices.log_prob(action)).backward()
        if terminated or truncated:
            writer.add_scalar("charts/episodic_return", info["episode"]["r"], step)
            writer.add_scalar("charts/episodic_length", info["episode"]["l"], step)
            writer.add_scalar("losses/policy_loss", loss.detach(), step)
            writer.add_histogram("weights", network.weight, step)
            optimiser.step()
            observation, _ = env.reset()
    writer.close()
    return network.weight, env


def test_a_script_gives_the_same_weights_and_events_and_gets_a_run(tmp_path):
    theirs, _ = script(TorchWriter(tmp_path / "torch"))
    ours, env = script(writer := writer_in(tmp_path / "nbviz"))
    assert ours.equal(theirs)
    expected, found = events(tmp_path / "torch"), events(tmp_path / "nbviz")
    assert found.Tags() == expected.Tags()
    for tag in expected.Tags()["scalars"]:
        logged = [[event.step, event.value] for event in expected.Scalars(tag)]
        assert [[event.step, event.value] for event in found.Scalars(tag)] == logged
        assert points(writer.run.history, tag) == logged
    for history in (writer.run.history, nbviz.load(tmp_path / "nbviz")):
        assert history.episodes.episode_return.tolist() == list(env.return_queue)
        assert history.episodes.length.tolist() == list(env.length_queue)
        assert (history.config, history.status) == (
            {"lr": 0.01, "env_id": "CartPole-v1"},
            "finished",
        )
    assert {"Return", "Length", "Loss"} <= set(titles(writer.run.figure))


def test_it_has_every_method_of_torchs_with_the_same_arguments():
    for name, theirs in inspect.getmembers(TorchWriter, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            ours = inspect.signature(getattr(nbviz.SummaryWriter, name)).parameters
            wanted = [(p.name, p.default) for p in inspect.signature(theirs).parameters.values()]
            own = [(p.name, p.default) for p in ours.values() if p.kind is not p.KEYWORD_ONLY]
            assert "kwargs" in ours or own == wanted, name


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("r1@5 l2@5 r3@5 l4@5", [[5, 1, 2], [5, 3, 4]]),
        ("r1@5 r3@5 l2@5 l4@5", [[5, 1, 2], [5, 3, 4]]),
        ("l2@5 r1@5 l4@9 r3@9", [[5, 1, 2], [9, 3, 4]]),
        ("r1@5 r2@6 r3@7", [[5, 1, -1], [6, 2, -1], [7, 3, -1]]),
        ("l2@4 r1@5 r3@9 l4@9", [[5, 1, -1], [9, 3, 4]]),
    ],
)
def test_a_return_is_joined_to_the_length_of_its_own_step(calls, expected, tmp_path):
    with writer_in(tmp_path) as writer:
        for call in calls.split():
            tag = "train/episode_reward" if call[0] == "r" else "train/episode_length"
            writer.add_scalar(tag, int(call[1]), int(call[3]))
            writer.add_scalar("eval/episode_reward", 99, int(call[3]))
    assert episodes(writer.run.history) == episodes(nbviz.load(tmp_path)) == expected
    assert "Return" in titles(writer.run.figure)


def test_a_watched_env_is_not_counted_a_second_time(tmp_path):
    with writer_in(tmp_path) as writer:
        drive(writer.run.watch(Countdown([2])), 2)
        writer.add_scalar("charts/episodic_return", 3, 2)
    assert len(writer.run.history.episodes) == 1


def test_hparams_groups_and_pictures(tmp_path):
    with writer_in(tmp_path) as writer:
        writer.add_scalars("loss", {"train": 1, "val": torch.tensor(2.0)}, np.int64(4))
        writer.add_hparams({"lr": 0.1, "net": "mlp"}, {"hparam/accuracy": 0.5, "loss/val": 0})
        writer.add_images("batch", torch.rand(10, 3, 4, 5), 4)
        writer.add_image("grey", np.eye(4), 4, dataformats="HW")
        writer.add_figure("figure", Figure(figsize=(1, 1)), 4)
    history = nbviz.load(tmp_path)
    assert history.config == {"lr": 0.1, "net": "mlp"}
    assert (points(history, "loss/val"), points(history, "hparam/accuracy")) == (
        [[4, 2]],
        [[4, 0.5]],
    )
    assert sorted(internal(history).media.images) == ["batch", "figure", "grey"]
    assert sorted(events(tmp_path).Tags()["images"]) == ["batch", "figure", "grey"]


def test_what_nbviz_cannot_show_goes_to_the_event_file_and_never_raises(tmp_path):
    with writer_in(tmp_path) as writer:
        writer.add_audio("sound", torch.zeros(1, 100), 1)
        writer.add_text("note", "| a | b |\n|-|-|\n| 1 | 2 |", 1)
        for name in ("add_graph", "add_video", "add_histogram", "add_image", "add_figure"):
            with pytest.warns(UserWarning, match="goes on without it"):
                getattr(writer, name)(
                    "tag", "nonsense"
                ) if name != "add_video" else writer.add_video()
        with pytest.raises(TypeError, match="must be a number"):
            writer.add_scalar("loss", "low", 1)
    assert events(tmp_path).Tags()["audio"] == ["sound"]
    assert writer.run.history.config == {}


def log_steps(writer, steps, value):
    for step in steps:
        writer.add_scalar("charts/episodic_return", value, step)
    return writer


@pytest.mark.parametrize("first", [TorchWriter, writer_in])
def test_a_folder_that_is_used_again_loses_nothing(first, tmp_path):
    log_steps(first(tmp_path), [1, 2], 10).close()
    log_steps(writer_in(tmp_path), [3], 20)  # It is never closed.
    with pytest.warns(UserWarning, match="reached step 3, and this one is at step 1"):
        last = log_steps(writer_in(tmp_path), [1], 30)
    assert last.run.figure.axes
    last.close()
    expected = [[1, 10], [2, 10], [3, 20], [1, 30]]
    assert points(nbviz.load(tmp_path), "charts/episodic_return") == expected
    assert [row[:2] for row in episodes(nbviz.load(tmp_path))] == expected


@pytest.mark.parametrize(("purge_step", "kept"), [(2, [0, 1]), (9, [0, 1, 2]), (0, [])])
def test_purge_step_hides_the_points_from_there_on(purge_step, kept, tmp_path):
    log_steps(writer_in(tmp_path), [0, 1, 2], 10).close()
    log_steps(writer_in(tmp_path, purge_step=purge_step), [purge_step], 20).close()
    assert nbviz.load(tmp_path).episodes.step.tolist() == [*kept, purge_step]


def test_two_writers_share_a_folder_and_a_closed_one_goes_on(tmp_path):
    one, other = writer_in(tmp_path), writer_in(tmp_path)
    for step in range(2):
        one.add_scalar("a", 1, step)
        other.add_scalar("b", 2, step)
    one.close()
    assert other.run.history.status == "running"
    other.close()
    with one:
        one.add_scalar("a", 1, 2)
    assert nbviz.load(tmp_path).metrics.name.tolist() == list("ababa")


def test_a_folder_that_cannot_be_taken_gets_a_run_inside_it(tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    with pytest.warns(UserWarning, match="kept in .*nbviz-1"), writer_in(tmp_path) as writer:
        writer.add_scalar("loss", 1)
        writer.add_scalar("loss", 2)
    assert (tmp_path / "metrics.csv").read_text() == "mine"
    assert points(nbviz.load(tmp_path / "nbviz-1"), "loss") == [[1, 1], [2, 2]]


def test_threads_may_share_it_and_an_error_marks_the_run(tmp_path):
    writer = writer_in(tmp_path)
    threads = [threading.Thread(target=log_steps, args=(writer, range(200), n)) for n in range(3)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    with pytest.raises(ZeroDivisionError), writer:
        raise ZeroDivisionError
    history = nbviz.load(tmp_path)
    assert (len(history.episodes), history.status) == (600, "failed")


@pytest.mark.parametrize("missing", ["torch", "tensorboard"])
def test_a_script_that_never_closes_it_works_without_a_package(missing, tmp_path):
    code = (
        f"import sys; sys.modules[{missing!r}] = None; from nbviz import SummaryWriter\n"
        "writer = SummaryWriter(comment='-mine'); writer.add_text('note', 'hello')\n"
        "writer.add_scalar('charts/episodic_return', 7, 3); writer.add_audio('a', [0])"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)
    [folder] = tmp_path.glob("runs/*-mine")
    history = nbviz.load(folder)
    assert (episodes(history), history.status) == ([[3, 7, -1]], "finished")
    scalars = events(folder).Tags()["scalars"]
    assert scalars == (["charts/episodic_return"] if missing == "torch" else [])


def test_a_script_may_reach_for_the_file_writer(tmp_path):
    with writer_in(tmp_path, flush_secs=7) as writer:
        writer.file_writer.add_summary(summary.scalar("direct", 2.0), 1)
        writer._get_file_writer().add_summary(summary.scalar("direct", 3.0), 2)
        assert writer.flush_secs == 7
        with pytest.raises(AttributeError, match=r"no attribute 'add_scaler'\.$"):
            writer.add_scaler("loss", 1)
    assert [point.value for point in events(tmp_path).Scalars("direct")] == [2, 3]


def test_a_script_that_logs_only_an_average_return_gets_a_return_panel(tmp_path):
    with writer_in(tmp_path) as writer:
        for step in (10, 20):
            writer.add_scalar("charts/avg_episodic_return", step / 2, step)
    assert titles(writer.run.figure)[0] == "Return"
    assert writer.run.history.episodes.empty


def test_of_two_agents_the_first_gives_the_episodes_for_good_and_a_warning_says_so(tmp_path):
    for step, order in enumerate([(0, 1), (1, 0)], 1):
        told = pytest.warns(UserWarning, match="those of 'agent0/episode_reward' alone")
        with told, writer_in(tmp_path) as writer:
            for agent in order:
                writer.add_scalar(f"agent{agent}/episode_reward", [1, 100][agent], step)
            for agent in reversed(order):
                writer.add_scalar(f"agent{agent}/episode_length", [5, 9][agent], step)
    assert episodes(writer.run.history) == [[1, 1, 5], [2, 1, 5]]
    assert points(writer.run.history, "agent1/episode_reward") == [[1, 100], [2, 100]]


def test_a_url_gets_the_event_files_and_nothing_is_written_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = f"memory://{tmp_path.name}/run"
    writer = log_steps(writer_in(url), [5, 9], 1)
    writer.close()
    log_steps(writer, [20], 2).close()
    assert not list(tmp_path.iterdir())
    logged = events(url).Scalars("charts/episodic_return")
    assert [[one.step, one.value] for one in logged] == [[5, 1], [9, 1], [20, 2]]
    assert episodes(writer.run.history) == [[5, 1, -1], [9, 1, -1], [20, 2, -1]]
    fsspec.filesystem("memory").rm(url, recursive=True)


def test_a_url_that_cannot_be_written_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="no-such-protocol"):
        writer_in("no-such-protocol://bucket/run")
    with pytest.raises(ValueError, match="log_dir is a URL"):
        writer_in(Path("memory://bucket/run"))
    assert not list(tmp_path.iterdir())


def test_a_file_url_is_a_run_folder(tmp_path):
    log_steps(writer_in(f"file://{tmp_path}"), [5], 1).close()
    assert episodes(nbviz.load(tmp_path)) == [[5, 1, -1]]


@pytest.mark.parametrize("first", [TorchWriter, writer_in])
def test_times_follow_walltime_and_go_on_in_a_folder_that_is_used_again(first, tmp_path):
    with first(tmp_path) as writer:
        for step in (0, 10, 30):
            writer.add_scalar("episode_return", 1, step, walltime=1.7e9 + step)
    log_steps(writer_in(tmp_path), [], 0).close()
    with writer_in(tmp_path) as writer:
        writer.add_scalar("episode_return", 2, 40)
    history = nbviz.load(tmp_path)
    for table in (history.metrics, history.episodes):
        assert table.step.tolist() == [0, 10, 30, 40]
        assert np.diff(table.time)[:2] == pytest.approx([10, 20])


def test_a_walltime_before_the_first_is_kept(tmp_path):
    with writer_in(tmp_path) as writer:
        writer.add_scalar("late", 1, 0, walltime=500)
        writer.add_scalars("early", {"a": 1}, 0, walltime=100)
    assert np.diff(nbviz.load(tmp_path).metrics.time) == pytest.approx([400])


def test_a_subclass_sees_the_calls_that_it_sees_under_torch(tmp_path):
    def calls_under(base, **options):
        class Mine(base):
            def __init__(self, log_dir):
                self.log_dir, self._events = log_dir, []
                super().__init__(log_dir, **options)
                self.run = "another tracker's"

            def add_image(self, tag, *args, **kwargs):
                self._events.append(tag)
                super().add_image(tag, *args, **kwargs)

            def close(self):
                self._events.append("close")
                super()._get_file_writer().add_summary(summary.scalar("direct", 2.0), 1)
                super().close()

        with Mine(folder := tmp_path / str(len(options))) as writer:
            writer.add_image("one", torch.rand(3, 2, 2))
            writer.add_images("batch", torch.rand(2, 3, 2, 2))
        return writer._events, writer.run, writer.get_logdir() == folder, events(folder).Tags()

    assert calls_under(nbviz.SummaryWriter, show=False) == calls_under(TorchWriter)


@pytest.mark.parametrize("tag", ["total_reward", "Episode/Reward", "EpRet", "train/return"])
def test_a_name_that_is_an_episodes_return_in_a_table_is_so_here(tag, tmp_path):
    with writer_in(tmp_path) as writer:
        writer.add_scalar(tag, 7, 30)
    assert episodes(writer.run.history) == [[30, 7, -1]]


@pytest.mark.parametrize(
    ("episode_step", "length", "loss_step", "labels"),
    [
        (1, 50, 1, ["episode", "episode"]),
        (1, 50, 50, ["episode", "step"]),
        (50, 50, 50, ["step", "step"]),
        (1, 1, 1, ["step", "step"]),  # A bandit.
    ],
)
def test_steps_that_number_the_episodes_are_called_so(
    episode_step, length, loss_step, labels, tmp_path
):
    for writer in (TorchWriter(tmp_path / "torch"), writer_in(tmp_path / "nbviz")):
        with writer:
            for number in range(5):
                writer.add_scalar("train/loss", 0.1, number * loss_step)
                writer.add_scalar("episode/reward", length, number * episode_step)
                writer.add_scalar("episode/length", length, number * episode_step)
    assert [axes.get_xlabel() for axes in writer.run.figure.axes] == labels
    for folder in ("nbviz", "torch") if length > 1 else ("nbviz",):
        assert nbviz.compare(tmp_path / folder).figure.axes[0].get_xlabel() == f"{labels[0]}s"
