"""A reader that keeps its place gives what a fresh ``load`` gives, and reads each row once."""

import itertools

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.envs import Unseen
from support.folders import assert_same_tables

import nbviz
from nbviz.core.internal import internal
from nbviz.storage.reading import RunReader

MOVES = ["episode", "a", "b,=", "histogram", "evaluate", "look", "resume", "rewind", "overwrite"]


def flush(run):
    internal(run).context.storage.flush()


def assert_as_loaded(reader):
    found, expected = reader.update(), nbviz.load(reader.folder)
    assert_same_tables(found, expected)
    assert found.evaluation_episodes.equals(expected.evaluation_episodes)
    assert found.status == expected.status
    ours, theirs = (internal(one).media.histograms for one in (found, expected))
    assert {k: v.count for k, v in ours.items()} == {k: v.count for k, v in theirs.items()}


@pytest.mark.filterwarnings("ignore:The run goes back")
@settings(max_examples=20)
@given(st.lists(st.sampled_from(MOVES), max_size=12))
def test_it_agrees_with_load_whatever_the_run_does(tmp_path_factory, moves):
    folder = tmp_path_factory.mktemp("run")

    def begin(**options):
        evaluator = nbviz.Evaluator(lambda _: 0, Unseen(), episodes=1)
        return nbviz.Run(evaluator=evaluator, directory=folder, show=False, **options).start()

    run, reader, values = begin(), RunReader(folder), itertools.count()
    for move in moves:
        if move == "episode":
            run.advance(3)
            run.log_episode(next(values), 3)
        elif move == "histogram":
            run.log_histogram("h", [next(values), 0], step=run.step)
        elif move == "evaluate":  # At the same step, it replaces the last one.
            run.evaluate()
        elif move in ("resume", "rewind", "overwrite"):
            run.finish()
            resume = {"resume": True, "rewind": run.step // 2}.get(move, False)
            run = begin(resume=resume, overwrite=move == "overwrite")
        elif move != "look":
            run.log({move: next(values)}, step=run.step)
        flush(run)
        assert_as_loaded(reader)
    run.finish()
    assert_as_loaded(reader)


def test_a_row_that_comes_byte_by_byte_is_read_once_and_whole(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        run.log_episode(1, 1)
        flush(run)
        reader, seen = RunReader(tmp_path), set()
        for byte in b"12,345.5,12,9.25,0\n":
            with (tmp_path / "episodes.csv").open("ab") as file:
                file.write(bytes([byte]))
            seen.add(tuple(reader.update().episodes.episode_return))
    assert seen == {(1,), (1, 345.5)}


@pytest.mark.parametrize("edit", [b"7.0,", b"77.0,"])
def test_a_table_that_is_edited_in_place_is_read_anew(tmp_path, edit):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        run.log_episodes([5, 6], [1, 1])
    reader, table = RunReader(tmp_path), tmp_path / "episodes.csv"
    reader.update()
    table.write_bytes(table.read_bytes().replace(b",5.0,", b"," + edit))
    assert reader.update().episodes.episode_return.tolist() == [float(edit[:-1]), 6]


@pytest.mark.skipif(not hasattr(psutil.Process, "io_counters"), reason="Bytes are not counted.")
def test_an_update_reads_only_the_new_rows(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        run.log(loss=np.arange(20_000) / 7, step=np.arange(20_000))
        flush(run)
        reader = RunReader(tmp_path)
        history = reader.update()
        run.log(loss=1.0, step=20_000)
        flush(run)
        before = psutil.Process().io_counters().read_chars
        assert reader.update() is history
        read = psutil.Process().io_counters().read_chars - before
    assert history.metrics.value.tolist()[-2:] == [19_999 / 7, 1]
    assert read < (tmp_path / "metrics.csv").stat().st_size / 50
