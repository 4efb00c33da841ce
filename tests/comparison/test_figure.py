import matplotlib as mpl
import pytest
from matplotlib.text import Text
from PIL import Image
from support.figures import curves, titles, words
from support.logs import scored

from nbviz import compare


@pytest.fixture(scope="module")
def three():
    return [scored([1, 2, 3]), scored([3, 4, 5]), scored([5, 6, 10])]


@pytest.mark.parametrize(
    ("band", "name"),
    [
        ("ci", "95% bootstrap confidence interval"),
        ("std", "±1 standard deviation"),
        ("minmax", "min to max"),
        ("split", "means of the runs above and below"),
    ],
)
def test_the_legend_names_the_band_and_counts_the_runs(three, band, name):
    axes = compare({"a": three, "b": three[0]}, band=band).figure.axes[0]
    assert [t.get_text() for t in axes.get_legend().get_texts()] == [
        "a (3 runs)",
        "b (1 run)",
        name,
    ]
    assert curves(axes)[0] == [[10, 3], [20, 4], [30, 6]]
    assert len(axes.collections) == 1


def test_one_run_gets_no_band(three):
    comparison = compare(three[0])
    assert not comparison.figure.axes[0].collections
    assert "interval" not in words(comparison.figure)
    assert comparison.curves.low.isna().all()


def test_the_figure_shows_where_a_run_drops_out(three):
    figure = compare({"a": [*three[:2], scored([5, 6])]}).figure
    assert "a run ends" in words(figure)
    assert curves(figure.axes[0])[-1] == [[20, 4]]
    assert titles(figure) == ["Runs in the band"]
    assert curves(figure.axes[1]) == [[[10, 3], [20, 2], [30, 0]]]


def test_runs_that_end_an_episode_apart_draw_no_jump_to_the_last_one():
    comparison = compare({"a": [scored([0] * 200), scored([10] * 201)]})
    assert [line[-1] for line in curves(comparison.figure.axes[0])] == [[2000, 5]]
    assert "a run ends" not in words(comparison.figure)
    assert comparison.curves.iloc[-1][["step", "center", "runs"]].tolist() == [2010, 10, 1]


def test_the_same_holds_after_another_run_has_dropped_out():
    figure = compare({"a": [scored([0] * 200), scored([10] * 201), scored([20] * 50)]}).figure
    thin, _, ends = curves(figure.axes[0])
    assert (thin[-1], ends) == ([2000, 5], [[500, 10]])


def test_each_run_lengths_and_frames(three):
    figure = compare({"a": three}, each_run=True, lengths=True, frame_skip=4, band=None).figure
    own = [line.get_ydata().tolist() for line in figure.axes[0].lines]
    assert own == [[1, 2, 3], [3, 4, 5], [5, 6, 10], [3, 4, 6]]
    assert curves(figure.axes[1]) == [[[40, 10], [80, 10], [120, 10]]]
    assert figure.axes[1].get_xlabel() == "frames (4 a step)"


def test_labels_stay_text(three, tmp_path):
    labels = ["_hidden", r"$\nope$", "<script>x</script>", "обучение"]
    comparison = compare(dict.fromkeys(labels, three[0]), title="$a$ & b")
    for label in [*labels, "$a$ & b"]:
        assert label in words(comparison.figure)
    assert "<script>" not in comparison.save(tmp_path / "a.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("labels", [[f"group {i}" for i in range(40)], ["long name " * 30, "b"]])
def test_no_text_is_clipped_and_the_legend_clears_the_curves(three, labels):
    figure = compare(dict.fromkeys(labels, three), title="title " * 40).figure
    figure.canvas.draw()
    legend = figure.axes[0].get_legend()
    for text in [*legend.findobj(Text), *figure.texts]:
        assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().corners())
    for other in [figure.axes[0], *figure.texts]:
        assert not legend.get_window_extent().overlaps(other.get_window_extent())


def test_a_saved_picture_is_opaque_whatever_the_users_style(three, tmp_path):
    with mpl.rc_context({"savefig.transparent": True, "figure.facecolor": "black"}):
        path = compare({"a": three}).save(tmp_path / "new" / "a.png")
    with Image.open(path) as picture:
        assert picture.getpixel((0, 0)) == (255, 255, 255, 255)
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_save_says_why_and_leaves_nothing(three, tmp_path):
    (tmp_path / "taken.png").mkdir()
    comparison = compare(three[0])
    with pytest.raises(OSError, match=r"taken\.png cannot be written"):
        comparison.save(tmp_path / "taken.png")
    with pytest.raises(ValueError, match=r"must end in \.png"):
        comparison.save(tmp_path / "a.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["taken.png"]
