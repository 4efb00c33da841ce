"""A format that nbviz has never seen works through the protocol and the list alone."""

import pytest

import nbviz
from nbviz.core.history import HistoryData
from nbviz.core.problems import LogError
from nbviz.readers.protocol import Match, Reader
from nbviz.readers.registry import READERS

PROGRESS = "step,kl\n1,2\n"


def parse(path, notes):
    _, *returns = path.read_text().split()
    history = HistoryData()
    steps = [10 * (i + 1) for i in range(len(returns))]
    history.episodes.extend(step=steps, episode_return=list(map(float, returns)))
    history.metric("count").extend(step=steps[-1], value=len(returns))
    return history


class ToyReader(Reader):
    patterns = ("*.toy",)

    def read(self, files, merger):
        merger.add_files(files, parse)

    def match_name(self, name, siblings):
        return Match.MAYBE if name == "scores.txt" else super().match_name(name, siblings)

    def match_content(self, path, head):
        return Match.YES if head.startswith(b"TOY") else Match.NO


@pytest.fixture(autouse=True)
def registered():
    READERS.append(ToyReader())
    yield
    READERS.pop()


def test_it_is_found_by_name_and_merged_with_other_formats(tmp_path, write, clean, points):
    write("a.toy", "TOY 1 2")
    write("eval/b.toy", "TOY 7 8 9")
    write("progress.csv", PROGRESS)
    history = clean(tmp_path)
    assert history.episodes.episode_return.tolist() == [1, 2]
    assert points(history, "count") == [(20, 2)]
    assert points(history, "eval/count") == [(30, 3)]
    assert points(history, "kl") == [(1, 2)]


def test_its_content_wins_over_an_earlier_readers_guess_from_the_suffix(write, clean):
    assert clean(write("export.csv", "TOY 3 4")).episodes.episode_return.tolist() == [3, 4]


def test_an_unsure_name_counts_only_in_a_folder_with_no_other_log(tmp_path, write, clean):
    write("scores.txt", "TOY 5")
    assert len(clean(tmp_path).episodes) == 1
    write("progress.csv", PROGRESS)
    assert clean(tmp_path).episodes.empty


def test_its_errors_are_reported_like_those_of_any_log(tmp_path, write, warned):
    with pytest.raises(LogError, match=r"holds no logs.*\*\.toy"):
        nbviz.load(tmp_path)
    write("a.toy", "TOY one")
    with pytest.raises(LogError, match=r"a\.toy cannot be parsed"):
        nbviz.load(tmp_path)
    write("progress.csv", PROGRESS)
    assert "a.toy cannot be parsed" in warned(tmp_path)[1]
