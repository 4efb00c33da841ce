"""A real Tune experiment. test_ray.py runs it as a script, in a home folder of its own."""

import json
import sys
from pathlib import Path

import ray
from ray import tune

import nbviz
from nbviz.integrations.ray import TuneCallback


def trial(config):
    agent = nbviz.agents.QLearning("FrozenLake-v1", seed=config["seed"], learning_rate=config["lr"])
    run = nbviz.train(
        agent,
        total_steps=2000,
        eval_every_steps=500,
        eval_episodes=3,
        callbacks=[TuneCallback()],
        directory=Path(config["kept"], f"{config['lr']}-{config['seed']}"),
        show=False,
    )
    Path(config["kept"], f"after-{config['lr']}-{config['seed']}").write_text(str(run.step))


def stop(_trial, result):
    """As a scheduler would."""
    return result["config"]["lr"] == 0.5 and result["step"] >= 1000


if __name__ == "__main__":
    folder, sockets = sys.argv[1:]
    ray.init(
        address="local",
        num_cpus=1,
        include_dashboard=False,
        object_store_memory=80 * 2**20,
        _temp_dir=sockets,
    )
    space = {"lr": tune.grid_search([0.1, 0.5]), "seed": tune.grid_search([0, 1])}
    results = tune.Tuner(
        trial,
        param_space=space | {"kept": f"{folder}/kept"},
        tune_config=tune.TuneConfig(metric="eval_return", mode="max", reuse_actors=True),
        run_config=tune.RunConfig(name="sweep", storage_path=folder, stop=stop, verbose=0),
    ).fit()
    outcome = {
        "errors": results.num_errors,
        "address": ray.util.get_node_ip_address(),
        "best": results.get_best_result().metrics["eval_return"],
    }
    Path(folder, "outcome.json").write_text(json.dumps(outcome))
    ray.shutdown()
