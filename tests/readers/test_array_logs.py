import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from support.logs import read

import nbviz
from nbviz.core.internal import internal
from nbviz.core.problems import LogError
from nbviz.readers.series import series

RESULTS = np.array([[1.0, 3.0], [4.0, 8.0]])


@pytest.mark.parametrize("results", [RESULTS, RESULTS[:, :, None].astype(np.float32)])
def test_evaluations_are_summarised_over_their_episodes(tmp_path, clean, points, results):
    np.savez(
        tmp_path / "evaluations.npz",
        timesteps=[100, 200],
        results=results,
        ep_lengths=[[10, 20], [30, 30]],
        successes=[[True, False], [True, True]],
    )
    history = clean(tmp_path)
    assert history.evaluations.drop(columns="time").to_numpy().tolist() == [
        [100, 2, 1, 1, 3, 15, 5],
        [200, 6, 2, 4, 8, 30, 0],
    ]
    assert points(history, "successes") == [(100, 0.5), (200, 1)]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["evaluations.npz", "recorder.npy"])
def test_pickled_arrays_are_refused_and_never_run(tmp_path, name):
    trap = np.array([Trap(tmp_path / "ran")])
    if name.endswith("npz"):
        np.savez(tmp_path / name, timesteps=[1], results=trap)
    else:
        np.save(tmp_path / name, trap)
    with pytest.raises(LogError, match="pickled objects"):
        nbviz.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_ragged_successes_cost_only_themselves(tmp_path, warned):
    ragged = np.array([[True], []], dtype=object)
    np.savez(tmp_path / "evaluations.npz", timesteps=[1, 2], results=RESULTS, successes=ragged)
    history, message = warned(tmp_path)
    assert history.evaluations.return_mean.tolist() == [2, 6]
    assert "'successes'" in message


def header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


@pytest.mark.parametrize("mebibytes", [0, 257])
def test_a_small_archive_that_is_huge_inside_is_refused_unopened(tmp_path, mebibytes):
    path = tmp_path / "evaluations.npz"
    np.savez(path, timesteps=[1])
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("results.npy", "w") as member,
    ):
        member.write(header((1, mebibytes << 17 or 10**12)))
        for _ in range(mebibytes):
            member.write(bytes(2**20))
    tracemalloc.start()
    try:
        with pytest.raises(LogError, match=r"too large.*limit"):
            nbviz.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"weights": [1]}, "not SB3's evaluations.npz.*'weights'"),
        ({"timesteps": [1, 2, 3], "results": RESULTS}, r"3 timesteps.*\(2, 2\)"),
        ({"timesteps": [1], "results": [["good"]]}, "not numbers"),
    ],
)
def test_other_archives_are_refused_with_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "evaluations.npz", **arrays)
    with pytest.raises(LogError, match=cause):
        nbviz.load(tmp_path)


def test_an_archive_damaged_anywhere_is_refused_or_right(tmp_path):
    path = tmp_path / "evaluations.npz"
    np.savez_compressed(path, timesteps=[1, 2], results=RESULTS)
    whole, refused = path.read_bytes(), 0
    for i in range(len(whole)):
        for damaged in (whole[:i], whole[:i] + bytes([whole[i] ^ 0x0D]) + whole[i + 1 :]):
            path.write_bytes(damaged)
            try:
                assert internal(read(path)[0]).evaluations["return_mean"].tolist() == [2, 6]
            except LogError:
                refused += 1
    assert refused > len(whole)


def test_an_old_recorder_loses_its_placeholder_and_has_the_actor_first(tmp_path, clean, points):
    np.save(tmp_path / "recorder.npy", [[0, -np.inf, 0, 0, 0], [500, 1.5, 0.25, -3, 7]])
    history = clean(tmp_path)
    columns = ["step", "return_mean", "return_std"]
    assert history.evaluations[columns].to_numpy().tolist() == [[500, 1.5, 0.25]]
    assert (points(history, "objA"), points(history, "objC")) == ([(500, -3)], [(500, 7)])


def test_a_newer_recorders_exploration_figure_is_not_its_return(tmp_path, clean, points):
    np.save(tmp_path / "recorder.npy", [[500, 1.5, 0.25, -2.8, 7, -3, 0.1]])
    history = clean(tmp_path)
    assert series(history, "return")[2].tolist() == [1.5]
    assert (points(history, "objA"), points(history, "objC")) == ([(500, -3)], [(500, 7)])
    assert set(history.metrics.name) == {"expR", "objC", "objA", "column_7"}


@pytest.mark.parametrize("array", [np.ones(9), np.ones((4, 2)), np.full((4, 6), 0.5)])
def test_another_array_called_recorder_is_refused(tmp_path, array):
    np.save(tmp_path / "recorder.npy", array)
    with pytest.raises(LogError, match="not ElegantRL's recorder"):
        nbviz.load(tmp_path)


def test_a_cut_recorder_is_named(write):
    with pytest.raises(LogError, match=r"recorder\.npy is cut short"):
        nbviz.load(write("recorder.npy", header((4, 6)) + bytes(20)))
