import re

import matplotlib as mpl
import pytest
from PIL import Image

import nbviz
from nbviz import save


@pytest.mark.parametrize(
    ("ending", "start"), [("JPG", b"\xff\xd8"), ("png", b"\x89PNG"), ("pdf", b"%PDF")]
)
def test_the_ending_sets_the_format(scoring, tmp_path, ending, start):
    scoring([1], [save.LearningCurve(path := tmp_path / "new" / f"curve.{ending}")])
    assert path.read_bytes().startswith(start)
    assert list(path.parent.iterdir()) == [path]


def test_the_picture_has_the_curves_and_a_title(net, payout, tmp_path):
    def texts():
        return re.findall(r"<text[^>]*>([^<]*)", path.read_text(encoding="utf-8"))

    path, evaluator = tmp_path / "curve.svg", nbviz.Evaluator(lambda _: [-4.0], payout)
    callbacks = [save.LearningCurve(path)]
    with (
        mpl.rc_context({"svg.fonttype": "none"}),
        nbviz.Run(callbacks, evaluator=evaluator, name="$5 or $6", show=False) as run,
    ):
        assert texts()[-1].endswith("best evaluation return -4")
        run.advance(1500), run.log_episode(3, 1500)
        run.log(actor_objective=1, critic_objective=2, epsilon=0.1)
    *labels, title = texts()
    assert re.fullmatch(r"\$5 or \$6 · 1,500 steps · \d+:\d\d · best evaluation return -4", title)
    wanted = {
        "evaluation, ±1 deviation",
        "training, mean of 20",
        "actor_objective",
        "critic_objective",
    }
    assert wanted | {"epsilon"} <= set(labels)


def test_the_users_matplotlib_settings_do_not_spoil_it(scoring, tmp_path):
    with mpl.rc_context({"savefig.transparent": True, "savefig.facecolor": "black"}):
        scoring([1], [save.LearningCurve(tmp_path / "curve.png")])
    with Image.open(tmp_path / "curve.png") as picture:
        assert picture.getpixel((0, 0)) == (255, 255, 255, 255)


def test_a_picture_that_cannot_be_written_warns_once_and_training_goes_on(scoring, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="curve.png failed") as caught:
        run = scoring([1, 2], [save.LearningCurve(tmp_path / "file" / "curve.png")])
    assert (len(caught), run.step) == (1, 10)


def test_another_ending_is_refused():
    with pytest.raises(ValueError, match=r"\.jpg, \.png, \.svg or \.pdf"):
        save.LearningCurve("curve.bmp")
