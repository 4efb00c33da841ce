"""A name means the same wherever it is logged."""

import pandas as pd
import pytest
from support.figures import words
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter

import nbviz

NAMES = {
    "total_reward": "return",
    "Reward/train": "return",
    "train/reward": "return",  # TRL
    "eval/episode_reward": "eval_return",  # Brax
    "Reward/test": "eval_return",
    "episode/length": "length",
}


@pytest.mark.parametrize("name", NAMES)
def test_a_table_an_event_file_the_writer_and_the_dashboard_agree(tmp_path, name):
    points = {100: 10.0, 200: 20.0, 300: 30.0}
    table = pd.DataFrame({"step": points.keys(), name: points.values(), f"{name}_std": 1.0})
    table.to_csv(tmp_path / "log.csv", index=False)
    events = EventFileWriter(str(tmp_path / "events"))
    with nbviz.SummaryWriter(tmp_path / "ours", show=False) as writer:
        for step, value in points.items():
            writer.add_scalar(name, value, step)
            if name == "episode/length":
                writer.add_scalar("episode/return", -1, step)
            events.add_event(
                Event(step=step, summary={"value": [{"tag": name, "simple_value": value}]})
            )
    events.close()
    for source in (table, tmp_path / "log.csv", tmp_path / "events", tmp_path / "ours"):
        curves = nbviz.compare(source, metric=NAMES[name]).curves
        assert dict(zip(curves.step, curves.center, strict=True)) == points
    assert NAMES[name].removeprefix("eval_").capitalize() in words(writer.run.figure)
