"""A real ``Trainer``. Lightning's own ``CSVLogger`` gives the expected values."""

import os
import pickle
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import lightning
import pandas as pd
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities import rank_zero_only
from support.figures import titles
from torch.utils.data import DataLoader

import nbviz
from nbviz.core.internal import internal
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


SCRIPT = """
import contextlib, signal, sys, lightning, nbviz, torch
from nbviz.integrations.lightning import LightningLogger

class Ranks(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.line = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        in_step()
        self.log("rank", float(self.global_rank))
        self.log("mean_rank", float(self.global_rank), sync_dist=True)
        self.logger.experiment.log_histogram("weight", self.line.weight)
        return self.line(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

def in_step():
    pass

def fit(logger, **options):
    options |= {"accelerator": "cpu", "log_every_n_steps": 1, "enable_progress_bar": False}
    trainer = lightning.Trainer(logger=logger, max_epochs=1, **options)
    trainer.fit(Ranks(), torch.utils.data.DataLoader(torch.ones(6, 1)))
"""


def run_script(code):
    Path("script.py").write_text(SCRIPT + textwrap.dedent(code))
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    command = [sys.executable, "script.py"]
    return subprocess.run(
        command, env=loopback, capture_output=True, text=True, check=False, timeout=200
    )


def assert_rank_zero_alone_logged(metrics):
    values = metrics.groupby("name").value.agg(list)
    assert (values["rank"], values["mean_rank"]) == ([0] * 3, [0.5] * 3)


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_forked_processes_report_to_the_run_however_it_was_made():
    done = run_script("""
        def fit_and_keep(logger, name):
            fit(logger, devices=2, strategy="ddp_notebook")
            logger.run.history.metrics.to_csv(f"{name}.csv")
            print(name, logger.run.history.status)

        fit_and_keep(LightningLogger(nbviz.Run(directory="unused", show=False)), "unused")
        fit_and_keep(LightningLogger(nbviz.Run(show=False)), "in_memory")
        with nbviz.Run(directory="open", show=False) as run:
            fit(LightningLogger(run), devices=2, strategy="ddp_notebook")
    """)
    assert "in_memory finished" in done.stdout.splitlines(), done.stderr
    for metrics in (pd.read_csv("unused.csv"), pd.read_csv("in_memory.csv")):
        assert_rank_zero_alone_logged(metrics)
    assert_rank_zero_alone_logged(nbviz.load("open").metrics)
    assert list(internal(nbviz.load("open")).media.histograms) == ["weight"]


@pytest.mark.skipif(sys.platform != "linux", reason="It needs gloo on the loopback device.")
@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn"])
def test_a_logger_that_was_used_before_fit_goes_on_in_rank_zero(strategy):
    done = run_script(f"""
        if __name__ == "__main__":
            logger = LightningLogger(nbviz.Run(directory="run", show=False))
            logger.log_hyperparams({{"rate": 0.1}})
            logger.log_metrics({{"before": 7}}, 0)
            fit(logger, devices=2, strategy="{strategy}")
    """)
    assert done.returncode == 0, done.stderr
    history = nbviz.load("run")
    assert_rank_zero_alone_logged(history.metrics)
    assert history.metrics.value[0] == 7
    assert (history.config, history.status) == ({"rate": 0.1}, "finished")


def test_a_run_of_another_rank_keeps_its_rows_beside_those_of_rank_zero(monkeypatch):
    with nbviz.Run(directory="run", show=False) as first:
        first.log(rank=0)
        monkeypatch.setenv("LOCAL_RANK", "1")
        with nbviz.Run(directory="run", overwrite=True, show=False) as second:
            second.log(rank=1)
    assert [nbviz.load(one).metrics.value.tolist() for one in ("run", "run/rank-1")] == [[0], [1]]


@pytest.mark.skipif(os.name != "posix", reason="It sends signals.")
def test_sigterm_is_lightnings_during_fit_and_ends_the_process_after_it():
    done = run_script("""
        def in_step():
            signal.raise_signal(signal.SIGTERM)
            print("the batch went on", flush=True)

        try:
            fit(LightningLogger(nbviz.Run(directory="run", show=False)), enable_model_summary=False)
        except SystemExit as ending:
            print(type(ending).__name__, flush=True)
        signal.raise_signal(signal.SIGTERM)
    """)
    assert done.stdout.splitlines() == ["the batch went on", "SIGTERMException"], done.stderr
    assert done.returncode == -signal.SIGTERM
    assert nbviz.load("run").status == "interrupted"


@pytest.mark.parametrize("directory", [None, "runs/line"])
def test_the_trainers_log_dir_is_this_runs_alone_and_holds_its_checkpoints(directory):
    trainer, _ = fit(LightningLogger(nbviz.Run(directory=directory, show=False)))
    assert list(Path(trainer.log_dir).glob("checkpoints/*.ckpt"))
    assert trainer.log_dir != LightningLogger().log_dir


def test_with_no_folder_checkpoints_go_to_the_trainers_root():
    fit(LightningLogger(nbviz.Run(show=False)), default_root_dir="root")
    assert list(Path("root").glob("lightning_logs/*/checkpoints/*.ckpt"))
