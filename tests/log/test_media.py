"""``log_histogram`` and ``log_image``: in the dashboard, the folder and TensorBoard."""

import io
import json
import pickle

import numpy as np
import PIL.Image
import pytest
import torch
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nbviz
from nbviz.core.internal import internal

RED = np.zeros((12, 16, 3), np.uint8) + np.array([255, 0, 0], np.uint8)


def media(source):
    return internal(getattr(source, "history", source)).media


def pixels(png):
    return np.asarray(PIL.Image.open(io.BytesIO(png)))


def events(folder):
    return EventAccumulator(str(folder / "tensorboard"), {"histograms": 0, "images": 0}).Reload()


def fill(folder, steps, **options):
    with nbviz.Run([nbviz.log.TensorBoard()], directory=folder, show=False, **options) as run:
        for _ in range(steps):
            run.advance(10)
            run.log_histogram("weights", np.arange(101) + run.step)
            run.log_image("view", np.full((8, 8), run.step % 256, np.uint8))
    return run


def test_a_histogram_has_numpys_counts_and_leaves_out_what_is_not_finite():
    values = np.random.default_rng(0).normal(size=500)
    with nbviz.Run(show=False) as run:
        run.log_histogram("w", [*values, np.nan, np.inf], step=7)
    (record,) = media(run).histograms["w"].records
    assert record.counts.tolist() == np.histogram(values, 30)[0].tolist()
    assert (record.step, record.not_finite) == (7, 2)
    assert record.quantiles[3] == pytest.approx(np.median(values))


@pytest.mark.parametrize(
    ("values", "count"),
    [
        (torch.nn.Linear(3, 2).parameters(), 8),
        ([], 0),
        ([np.nan], 0),
        ([2, 2, 2], 3),
        ([-1e308, 1e308], 2),
        (torch.ones(2, 2, dtype=torch.bfloat16), 4),
    ],
)
def test_odd_values_are_counted_stored_and_drawn(values, count, tmp_path):
    with nbviz.Run(directory=tmp_path / "run", show=False) as run:
        run.log_histogram("w", values)
    assert media(nbviz.load(tmp_path / "run")).histograms["w"].records[0].counts.sum() == count
    assert run.figure.axes


@pytest.mark.parametrize(
    "image",
    [RED, RED / 255, RED.astype(float), torch.tensor(RED).permute(2, 0, 1), RED[None]],
)
def test_every_layout_gives_the_same_picture(image):
    with nbviz.Run(show=False) as run:
        run.log_image("view", image)
    assert (pixels(media(run).images["view"].records[0].png) == RED).all()


def test_a_table_of_values_is_stretched_and_a_figure_is_drawn():
    with nbviz.Run(show=False) as run:
        run.log_image("values", [[-10.0, 0.0], [30.0, np.nan]])
        run.log_image("figure", Figure(figsize=(2, 1), dpi=50))
    found = {name: pixels(sample.records[0].png) for name, sample in media(run).images.items()}
    assert found["values"].tolist() == [[0, 64], [255, 0]]
    assert found["figure"].shape[:2] == (50, 100)


def test_bad_input_is_named_and_the_run_goes_on():
    with nbviz.Run(show=False) as run:
        with pytest.raises(ValueError, match=r"shape \(5, 8, 8, 3\)"):
            run.log_image("view", np.zeros((5, 8, 8, 3)))
        with pytest.raises(TypeError, match="numbers"):
            run.log_histogram("w", ["a"])
        with pytest.raises(TypeError, match="name comes first"):
            run.log_histogram([1.0], "w")
    assert not media(run).images
    assert not media(run).histograms


def test_an_image_passed_to_log_gets_one_hint_and_a_rollout_none():
    with nbviz.Run(show=False) as run:
        run.log(values=np.zeros((128, 8, 1)), losses=np.zeros((64, 64)))
        with pytest.warns(UserWarning, match=r"run\.log_image\('frame'"):
            run.log(frame=RED)
        run.log(frame=RED)


def test_memory_keeps_an_even_sample_and_the_files_keep_all(tmp_path):
    run = fill(tmp_path, 301)
    for source in (run, nbviz.load(tmp_path), pickle.loads(pickle.dumps(nbviz.load(tmp_path)))):
        for sample, most in (
            (media(source).histograms["weights"], 128),
            (media(source).images["view"], 32),
        ):
            steps = [record.step for record in sample.records]
            assert most // 2 <= len(steps) <= most
            assert (steps[0], steps[-1]) == (10, 3010)
            assert len(set(np.diff(steps[:-1]))) == 1
    assert len(list((tmp_path / "media").glob("*.png"))) == 301
    read = events(tmp_path)
    last = read.Histograms("weights")[-1].histogram_value
    assert (last.min, last.max, last.num, sum(last.bucket)) == (3010, 3110, 101, 101)
    assert len(read.Images("view")) == 301
    assert (pixels(read.Images("view")[1].encoded_image_string) == 20).all()


def test_too_many_names_get_one_warning_and_still_reach_the_folder(tmp_path):
    with nbviz.Run(directory=tmp_path, show=False) as run:
        with pytest.warns(UserWarning, match="images of 16 names. 'frame 16'") as said:
            for step in range(20):
                run.log_image(f"frame {step}", RED)
        run.log_image("frame 0", RED)
    assert len(said) == 1
    assert [sample.count for sample in media(run).images.values()] == [2] + [1] * 15
    assert len(list((tmp_path / "media").glob("*.png"))) == 21


def test_large_images_are_small_in_memory_and_whole_on_disk(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(500, 500, 3), dtype=np.uint8)
    with nbviz.Run(directory=tmp_path, show=False) as run:
        for _ in range(14):
            run.log_image("noise", noise)
    assert sum(len(record.png) for record in media(run).images["noise"].records) < 3e6
    assert (pixels((tmp_path / "media/nbviz-0-000013.png").read_bytes()) == noise).all()


def test_a_rewind_drops_later_records_everywhere(tmp_path):
    fill(tmp_path, 5)
    run = fill(tmp_path, 1, resume=20)
    for source in (run, nbviz.load(tmp_path)):
        assert [one.step for one in media(source).histograms["weights"].records] == [10, 20, 30]
    read = events(tmp_path)
    assert [one.step for one in read.Images("view")] == [10, 20, 30]
    assert "weights" not in read.Tags()["scalars"]


def test_overwriting_removes_only_the_runs_own_media(tmp_path):
    fill(tmp_path, 3)
    (tmp_path / "media/mine.png").touch()
    fill(tmp_path, 0, overwrite=True)
    assert [path.name for path in (tmp_path / "media").iterdir()] == ["mine.png"]


def test_damaged_records_are_left_out_with_a_warning(tmp_path):
    fill(tmp_path, 3)
    (tmp_path / "media/nbviz-0-000001.png").write_bytes(b"no picture")
    with (tmp_path / "media/nbviz-0.jsonl").open("a") as file:
        file.write(json.dumps({"name": "view", "step": 1, "time": 0, "image": "../x"}) + '\n{"na')
    with pytest.warns(UserWarning, match="2 damaged records"):
        assert len(media(nbviz.load(tmp_path)).images["view"].records) == 2
