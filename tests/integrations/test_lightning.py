"""A real ``Trainer``. Lightning's own ``CSVLogger`` gives the expected values."""

import os
import pickle
import subprocess
import sys

import lightning
import pandas as pd
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities import rank_zero_only
from support.figures import titles
from torch.utils.data import DataLoader

import nbviz
from nbviz.integrations.lightning import LightningLogger

pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore:::torch")
DATA = torch.linspace(-1, 1, 16)[:, None]


class Line(lightning.LightningModule):
    def __init__(self, rate=0.1, error=None):
        super().__init__()
        self.save_hyperparameters("rate")
        self.line, self.error = torch.nn.Linear(1, 1), error

    def loss(self, name, batch):
        self.log(name, loss := (self.line(batch) - 2 * batch).square().mean())
        return loss

    def training_step(self, batch):
        if self.error and self.global_step == 2:
            raise self.error
        return self.loss("train_loss", batch)

    def validation_step(self, batch):
        self.loss("val_loss", batch)

    def test_step(self, batch):
        self.loss("test_loss", batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.rate)


def fit(logger, error=None, **options):
    torch.manual_seed(0)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    trainer = lightning.Trainer(logger=logger, max_epochs=2, log_every_n_steps=1, **quiet | options)
    trainer.fit(model := Line(error=error), DataLoader(DATA, 4, shuffle=True), DataLoader(DATA, 8))
    return trainer, model


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("directory", [None, "runs/line"])
def test_the_curves_are_lightnings_own_and_a_test_is_added_to_them(directory, tmp_path):
    logger = LightningLogger(nbviz.Run(directory=directory, show=False))
    trainer, model = fit([logger, own := CSVLogger("csv")])
    assert logger.run.history.status == "finished"
    trainer.test(model, DataLoader(DATA, 8), verbose=False)
    history = nbviz.load(directory) if directory else logger.run.history
    table = pd.read_csv(f"{own.log_dir}/metrics.csv")
    for name, count in {"train_loss": 8, "val_loss": 2, "test_loss": 1}.items():
        found, expected = history.metrics.query("name == @name"), table.dropna(subset=name)
        assert found.step.tolist() == expected.step.tolist()
        assert found.value.tolist() == pytest.approx(expected[name].tolist())
        assert len(found) == count
    assert (history.config, history.status) == ({"rate": 0.1}, "finished")
    assert "Loss" in titles(logger.run.figure)
    assert list(tmp_path.glob(f"{directory or 'lightning_logs'}/*/checkpoints/*.ckpt"))


def test_the_same_seed_gives_the_same_weights_with_and_without_nbviz():
    assert fit(LightningLogger())[1].line.weight.equal(fit(False)[1].line.weight)


def test_a_run_that_is_open_stays_open():
    with nbviz.Run(show=False) as run:
        fit(LightningLogger(run))
        run.log(afterwards=1)
    assert {"train_loss", "afterwards"} <= set(run.history.metrics.name)


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, "interrupted"), (OSError, "failed")]
)
def test_the_run_says_how_the_trainer_ended(error, status, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # Lightning leaves Ctrl-C switched off.
    with pytest.raises((SystemExit, OSError)):
        fit(logger := LightningLogger(), error)
    assert logger.run.history.status == status


def test_another_rank_writes_nothing_and_a_spawned_rank_zero_takes_the_folder(
    tmp_path, monkeypatch
):
    sent = pickle.dumps(LightningLogger(nbviz.Run(directory="run", config={"a": 1}, show=False)))
    for rank in (1, 0):
        assert not (tmp_path / "run").exists()
        monkeypatch.setattr(rank_zero_only, "rank", rank)
        logger = pickle.loads(sent)
        logger.log_hyperparams({"rank": rank})
        logger.log_metrics({"loss": rank}, 3)
        logger.experiment.log_histogram("weights", [1, 2])
        logger.finalize("success")
    history = nbviz.load("run")
    assert (history.metrics.value.tolist(), history.config) == ([0], {"a": 1, "rank": 0})


def test_a_spawned_process_overwrites_as_asked_and_the_parent_gets_its_results():
    with nbviz.Run(directory="run", show=False) as old:
        old.log(loss=9)
    logger = LightningLogger(nbviz.Run(directory="run", overwrite=True, show=False))
    for step in (1, 2):  # As for fit, and then test.
        child = pickle.loads(pickle.dumps(logger))
        child.log_metrics({"loss": step}, step)
        child.finalize("success")
        assert logger.run.history.metrics.value.tolist() == [1, 2][:step]
    logger.log_metrics({"loss": 3}, 3)
    logger.finalize("success")
    assert nbviz.load("run").metrics.value.tolist() == [1, 2, 3]


TWO_PROCESSES = """
import sys, lightning, nbviz, torch
from nbviz.integrations.lightning import LightningLogger

class Ranks(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.line = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        self.log("rank", float(self.global_rank))
        self.log("mean_rank", float(self.global_rank), sync_dist=True)
        return self.line(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

logger = LightningLogger(nbviz.Run(directory="run", show=False))
options = {"accelerator": "cpu", "devices": 2, "strategy": "ddp_notebook", "log_every_n_steps": 1}
trainer = lightning.Trainer(logger=logger, max_epochs=1, enable_progress_bar=False, **options)
trainer.fit(Ranks(), torch.utils.data.DataLoader(torch.ones(6, 1)))
logger.run.history.metrics.to_csv("found.csv")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_of_two_processes_rank_zero_alone_logs():
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    subprocess.run([sys.executable, "-c", TWO_PROCESSES], env=loopback, check=True, timeout=200)
    values = pd.read_csv("found.csv").groupby("name").value.agg(list)
    assert (values["rank"], values["mean_rank"]) == ([0] * 3, [0.5] * 3)
