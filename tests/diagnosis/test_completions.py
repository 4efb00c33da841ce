"""The checks of a language model's training, on runs with one thing planted."""

import random

import pytest

import nbviz

STEPS, GROUPS, SIZE = 40, 4, 4
WORDS = [f"word{number}" for number in range(50)]


def healthy(rng, step, prompt):
    """It learns from 30% right to 80%."""
    right = rng.random() < 0.3 + 0.5 * step / STEPS
    text = " ".join(rng.choices(WORDS, k=20))
    return {"text": text, "right": right, "tidy": rng.random() < 0.5, "cut": rng.random() < 0.1}


def diagnose(planted=lambda rng, step, prompt: {}, *, seed=0, since=0, size=SIZE):
    rng = random.Random(seed)
    with nbviz.Run(show=False) as run:
        for step in range(1, STEPS + 1):
            prompts = [f"question {n}" for n in rng.sample(range(99), GROUPS) for _ in range(size)]
            rows = [
                healthy(rng, step, prompt) | (planted(rng, step, prompt) if step > since else {})
                for prompt in prompts
            ]
            rewards = {name: [row[name] for row in rows] for name in ("right", "tidy")}
            texts, cut = ([row[name] for row in rows] for name in ("text", "cut"))
            run.log_completions(prompts, texts, rewards, cut_off=cut)
            run.log(loss=1e-9 * rng.random())
    return nbviz.diagnose(run)


def messages(diagnosis):
    return dict(zip(diagnosis.findings["kind"], diagnosis.findings["message"], strict=True))


@pytest.mark.parametrize("seed", range(8))
def test_a_healthy_run_with_a_loss_near_zero_has_no_finding_and_no_check_of_an_env(seed):
    text = repr(diagnose(seed=seed))
    assert "no findings. 6 of 6 checks could run" in text
    assert "env" not in text


def test_groups_with_equal_rewards_give_no_learning_signal():
    def by_prompt_alone(rng, step, prompt):
        return {
            "right": prompt[-1] in "012",
            "tidy": prompt[-1] in "2345",
            "text": str(rng.random()),
        }

    found = messages(diagnose(by_prompt_alone))
    assert list(found) == ["no_learning_signal"]
    assert "Since step 31, 100% of a batch's groups" in found["no_learning_signal"]
    assert "Step 40, prompt 'question " in found["no_learning_signal"]


def test_a_task_that_is_learned_may_have_one_short_answer_to_each_prompt():
    def learned(rng, step, prompt):
        return {"right": True, "tidy": True, "text": prompt[-2:]}

    found = messages(diagnose(learned, since=20))
    assert list(found) == ["no_learning_signal"]
    assert "harder prompts, or stop" in found["no_learning_signal"]


@pytest.mark.parametrize(
    ("score", "words"), [(0.5, "every score as 0.5"), (None, "no completion a score")]
)
def test_a_reward_function_that_never_varies_is_named(score, words):
    found = messages(diagnose(lambda *_: {"tidy": score}))
    assert list(found) == ["constant_reward"]
    assert f"In 640 completions, 'tidy' gave {words}." in found["constant_reward"]
    assert "'right'" not in found["constant_reward"]


def test_a_reward_function_that_was_mastered_is_no_fault():
    assert messages(diagnose(lambda *_: {"tidy": True}, since=3)) == {}


def test_the_examples_of_cutting_off_were_cut_off():
    def rambling(rng, step, prompt):
        cut = rng.random() < 0.8
        return {"cut": cut, "text": f"{rng.random()} {'and so on' if cut else 'the end'}"}

    found = messages(diagnose(rambling, since=20))
    assert list(found) == ["cut_off"]
    assert "and so on" in found["cut_off"]
    assert "the end'" not in found["cut_off"]


@pytest.mark.parametrize("size", [1, SIZE])
def test_one_answer_to_every_prompt_is_shown_as_harmless_text(size):
    text = "\x1b[2J</pre><img src=x> \u202e\ud800"
    diagnosis = diagnose(lambda *_: {"text": text}, since=20, size=size)
    assert list(messages(diagnosis)) == ["all_alike"]
    assert r"'\x1b[2J</pre><img src=x> \u202e\ud800'" in repr(diagnosis)
    assert repr(diagnosis).replace("\n", "").isprintable()
    assert "hack" not in repr(diagnosis)
    if size > 1:
        assert "&lt;/pre&gt;&lt;img src=x&gt;" in diagnosis._repr_html_()


def test_texts_that_differ_in_one_word_are_alike_only_if_they_have_become_so():
    def form(rng, step, prompt):
        return {"text": f"{' '.join(WORDS)} {rng.random() * 1e9:.0f}"}

    assert messages(diagnose(form)) == {}
    assert list(messages(diagnose(form, since=20))) == ["all_alike"]


def test_an_infinite_reward_is_shown_with_its_completion():
    def divide(rng, step, prompt):
        return {"right": float("inf"), "text": "1/0"} if step == 7 else {}

    findings = diagnose(divide).findings
    assert findings[["kind", "step"]].values.tolist() == [["not_finite", 7]]
    assert "reward inf, 4 times: '1/0'" in findings["message"][0]


def test_trl_s_scalars_alone_give_the_findings_that_need_no_text():
    logged = {"reward": 0.0, "rewards/right/mean": 0.0, "frac_reward_zero_std": 1.0}
    logged |= {"completions/mean_length": 64.0, "completions/clipped_ratio": 0.9}
    with nbviz.Run(show=False) as run:
        for _ in range(10):
            run.log(logged)
    assert list(messages(nbviz.diagnose(run))) == [
        "cut_off",
        "constant_reward",
        "no_learning_signal",
    ]
