"""The settings that other tools keep beside their logs."""

import json

import pytest
from torch.utils.tensorboard import SummaryWriter

import nbviz
from nbviz.readers.config import read_config


def test_cleanrls_table_and_add_hparams_give_typed_settings(tmp_path):
    args = {"env_id": "Pong-v5", "seed": 1, "lr": 2.5e-05, "cuda": True, "kl": None, "net": [8]}
    rows = "\n".join(f"|{key}|{value}|" for key, value in (args | {"api_key": "x"}).items())
    with SummaryWriter(tmp_path) as writer:
        writer.add_text("hyperparameters", f"|param|value|\n|-|-|\n{rows}")
        writer.add_scalar("charts/episodic_return", 1, 10)
        writer.add_hparams({"batch": 32, "kind": "a"}, {"score": 1})
    expected = args | {"batch": 32, "kind": "a", "api_key": "(left out: may hold a secret)"}
    assert read_config(tmp_path) == nbviz.load(tmp_path).config == expected


@pytest.mark.parametrize(
    ("log", "name", "text"),
    [
        ("progress.csv", "params.json", json.dumps({"lr": 0.1, "net": [8]})),
        (
            "progress.txt",
            "config.json",
            json.dumps({"lr": 0.1, "net": [8], "env_fn": "<f>"}),
        ),
        ("progress.csv", "hparams.yaml", "lr: 0.1\nnet: !!python/tuple\n- 8\n"),
    ],
)
def test_the_settings_beside_a_log_need_no_curve(tmp_path, log, name, text):
    (tmp_path / log).write_text("not a table")
    (tmp_path / name).write_text(text)
    assert read_config(tmp_path) == read_config(tmp_path / log) == {"lr": 0.1, "net": [8]}
