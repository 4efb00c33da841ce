import pandas as pd
import pytest
import torch

import nbviz
from nbviz import agents, evaluate_checkpoints, save


def weights(value):
    return {"weight": torch.full((1, 1), float(value))}


def curve(history):
    return history.evaluations[["step", "return_mean"]].to_numpy().tolist()


@pytest.fixture
def evaluate(net, payout, tmp_path):
    return lambda **options: evaluate_checkpoints(net, tmp_path, payout, show=False, **options)


def test_a_runs_checkpoints_give_its_evaluations_again(tmp_path):
    agent = agents.PPO("CartPole-v1", seed=0, rollout_steps=64, epochs=2)
    options = {"callbacks": [save.Every(agent), save.Best(agent)], "directory": tmp_path}
    run = nbviz.train(
        agent, total_steps=300, eval_every_steps=100, eval_episodes=2, show=False, **options
    )
    other = agents.PPO("CartPole-v1", seed=1)
    before = torch.nn.utils.parameters_to_vector(other.network.parameters())
    found = evaluate_checkpoints(other, tmp_path, "CartPole-v1", episodes=2, show=False)
    pd.testing.assert_frame_equal(
        found.evaluations.drop(columns="time"), run.history.evaluations.drop(columns="time")
    )
    pd.testing.assert_frame_equal(found.evaluation_episodes, run.history.evaluation_episodes)
    assert torch.equal(torch.nn.utils.parameters_to_vector(other.network.parameters()), before)
    assert nbviz.compare({"again": found}).curves["step"].max() == 300


@pytest.mark.parametrize(
    "name", ["{}.pt", "v2_seed3_step{}.pth", "rl_model_{}_steps.pt", "actor__{:012}_00012.500.pt"]
)
@pytest.mark.parametrize(
    "dress",
    [
        lambda state: state,
        lambda state: {"epoch": 3, "model_state_dict": state, "ema": weights(0), "optimizer": {}},
        lambda state: {"module.weight": state["weight"]},
    ],
)
def test_other_tools_files_are_sorted_by_step(evaluate, tmp_path, name, dress):
    for step in (1000, 90, 200):
        torch.save(dress(weights(-step)), tmp_path / name.format(step))
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._90.pt").write_text("from a Mac")
    assert curve(evaluate()) == [[90, -90], [200, -200], [1000, -1000]]


def test_what_cannot_be_used_is_named_in_one_warning(evaluate, tmp_path):
    torch.save(weights(1), tmp_path / "actor_10.pt")
    torch.save({"other": torch.ones(2)}, tmp_path / "critic_10.pt")
    torch.save(weights(2), tmp_path / "best.pt")
    (tmp_path / "actor_20.pt").write_bytes(b"PK torn")
    with pytest.warns(UserWarning, match=r"(?s)best\.pt.*actor_20\.pt") as caught:
        assert curve(evaluate()) == [[10, 1]]
    assert len(caught) == 1


def test_two_files_that_fit_at_one_step_are_told_apart_by_a_pattern(evaluate, tmp_path):
    torch.save(weights(1), tmp_path / "online_10.pt")
    torch.save(weights(2), tmp_path / "target_10.pt")
    with pytest.warns(UserWarning, match="pattern="):
        assert curve(evaluate()) == [[10, 1]]
    assert curve(evaluate(pattern="target_*")) == [[10, 2]]


def test_step_from_reads_names_that_are_in_doubt(evaluate, tmp_path):
    torch.save(weights(1), tmp_path / "e1-f100.pt")
    torch.save(weights(2), tmp_path / "e2-f250.pt")
    with pytest.raises(ValueError, match="step_from="):
        evaluate()
    assert curve(evaluate(step_from=r"f(\d+)")) == [[100, 1], [250, 2]]
    assert curve(evaluate(step_from=lambda path: int(path.name[1]) * 7)) == [[7, 1], [14, 2]]


def test_the_model_is_left_as_it_was_even_after_an_interrupt(evaluate, net, tmp_path):
    def policy(observation):
        raise KeyboardInterrupt

    torch.save(weights(5), tmp_path / "1.pt")
    before = net.weight.item()
    assert curve(evaluate(policy=lambda _: 2 * net.weight[0])) == [[1, 10]]
    with pytest.raises(KeyboardInterrupt):
        evaluate(policy=policy)
    assert (net.weight.item(), net.training) == (before, True)


def test_progress_is_shown(net, payout, tmp_path, capsys):
    torch.save(weights(5), tmp_path / "1.pt")
    evaluate_checkpoints(net, tmp_path, payout)
    assert "[################] 1 / 1 checkpoint" in capsys.readouterr().err


def test_a_folder_with_nothing_to_load_is_refused(evaluate, tmp_path):
    with pytest.raises(FileNotFoundError, match="No file in"):
        evaluate()
    torch.save({"bias": torch.ones(1)}, tmp_path / "1.pt")
    with pytest.raises(ValueError, match="weight is only in the model"):
        evaluate()
