"""What each lesson's prose says, and an expression that is true in its kernel if that is so."""

EVALUATIONS = "run.history.evaluations.return_mean"
TRAINING = "run.history.episodes.episode_return"
LAST_PATH = "{}.history._internal.played[-1].episodes[0]"
Q_PATH, SARSA_PATH = LAST_PATH.format("q_learning"), LAST_PATH.format("sarsa")
LATE_TRAINING = "{}.history.episodes.episode_return.tail(200).mean()"
KNOWN = "[grid.values > 0 for grid in values._trained.evaluations]"
FIRST_KNOWN = f"next(known for known in {KNOWN} if known.any())"
MAP = "values._trained.latest"
TABLE = "comparison.table"
BY_SETTINGS = "table.groupby(['learning_rate', 'gamma']).final.mean()"
TOP = "table.nlargest(1, 'final').iloc[0]"
SLOW = "scores.filter(like='learning_rate=0.05,', axis=0)"
KINDS = "nbviz.diagnose({}).findings.kind.tolist()"
MEANS = "{}.history.evaluations.return_mean"
OF_LAYER_1 = "third.history.metrics.set_index('name').value['model/{}/1']"
ON_SET = "run.history.evaluation_sets['{}']"
SEEN, UNSEEN = (
    f"{ON_SET.format(name)}.evaluations.return_mean" for name in ("train", "validation")
)
RULE = "validation.baselines['rule']"
# Lesson 9's scores again, with no env and no evaluator. The agent is then the best checkpoint.
PLAIN_LOOP = """
def plain_loop(policy, days):
    total = 0
    for day in days:
        rows = table[table.day == day].to_dict("records")
        for now, then in zip(rows, rows[1:]):
            seen = [now["hour"] / 12 - 1, (now["price"] - 10) / 2, *map(now.get, WEATHER)]
            total += policy(np.float32(seen)) * (then["price"] - now["price"])
    return total / len(days)

def greedy(seen):
    return agent.act(seen).action

chosen = run.history.evaluation_sets["validation"].evaluations.return_mean.idxmax()
for name, row, score in [("latest", -1, "last agent"), ("best", chosen, "best agent")]:
    save.restore(agent, "runs/battery", name=name)
    for which, listed in [("train", range(4)), ("validation", range(20, 40))]:
        history = run.history.evaluation_sets[which]
        assert np.isclose(history.evaluations.return_mean.iloc[row], plain_loop(greedy, listed))
        assert np.isclose(history.baselines["rule"], plain_loop(rule, listed))
    assert np.isclose(scores[score], plain_loop(greedy, range(40, 60)))
assert np.isclose(scores["rule"], plain_loop(rule, range(40, 60)))
"""

CLAIMS = {
    "01-tour": {
        "drops the pole within 20 steps": "run.history.evaluations.return_max.iloc[0] <= 20",
        "keeps it up for more than 400": f"{EVALUATIONS}.iloc[-1] > 400",
    },
    "01b-value-iteration": {"the start is 8": "world.reset()[0] == 8"},
    "02-cliff": {
        "walks along the very edge, and takes 13 steps": (
            f"{Q_PATH}.observations.ravel().tolist() == [36, *range(24, 36), 47]"
        ),
        "SARSA keeps away from the edge": (
            f"not set({SARSA_PATH}.observations.flat) & set(range(26, 34))"
        ),
        "its path is longer": f"{SARSA_PATH}.terminated and len({SARSA_PATH}) > 13",
        "In training, SARSA earns more": (
            f"{LATE_TRAINING.format('sarsa')} > {LATE_TRAINING.format('q_learning')} + 10"
        ),
        "At first every action ties at 0": f"not {KNOWN}[1].any()",
        "Value appears next to the goal": f"{FIRST_KNOWN}[3, 2]",
        "spreads back to the start": f"not {FIRST_KNOWN}[0, 0] and {KNOWN}[-1][0, 0]",
    },
    "03-dqn": {
        "The pole stays up for 500 steps": "run.history.evaluations.return_max.max() == 500",
        "worth most of that 100, though not all": "60 < agent.act(states['upright']).value < 100",
        "all but fallen is worth far less": "agent.act(states['all but fallen']).value < 40",
        "the better push is toward the side that it is falling to": (
            "[agent.act(state).action for state in [*states.values()][1:]] == [0, 1, 1]"
        ),
        "none is worth more than −1": (
            "max(grid.values.max() for grid in values._trained.evaluations) <= -1"
        ),
        "The agent reaches the flag": "drive.history.evaluations.return_max.iloc[-1] > -200",
        "Standing still in the valley is worth less than rolling fast toward the flag": (
            "driver.act([-0.5, 0]).value + 10 < driver.act([0, 0.04]).value"
        ),
        "mostly pushes the way that it is already moving": (
            f"{MAP}.actions[:12, :, 0][~{MAP}.unvisited[:12]].sum()"
            f" + {MAP}.actions[12:, :, 2][~{MAP}.unvisited[12:]].sum()"
            f" > (~{MAP}.unvisited).sum() / 2"
        ),
    },
    "04-your-own-loop": {
        "enough for the full 500": f"{EVALUATIONS}.iloc[-1] == 500",
        "The spread shrinks": "spread.mean() < run.history.metrics.value[0] / 2",
        "are both positive": "mean[2] > 0 and mean[3] > 0",
    },
    "05-stable-baselines3": {
        "Untrained, the model drops the pole at once": f"{EVALUATIONS}.iloc[0] < 15",
        "Both curves then rise": (
            f"{EVALUATIONS}.iloc[-1] > 200"
            f" and {TRAINING}.tail(20).mean() > 2 * {TRAINING}[:20].mean()"
        ),
        "The orange curve ends well above the blue one": (
            f"{EVALUATIONS}.iloc[-1] > 1.2 * {TRAINING}.tail(20).mean()"
        ),
        "Sampling scores less": "sampled < likeliest",
        "the policy is rarely sure": (
            f"({LAST_PATH.format('run')}.probabilities > 0.9).mean() < 0.05"
        ),
        'now says "stochastic"': (
            "more.history.evaluations.step.is_unique"
            " and 'stochastic' in more.figure.axes[0].get_legend().get_texts()[1].get_text()"
        ),
    },
    "06-seeds": {
        "A ends well above B": "pair.table.final['A'] > 1.5 * pair.table.final['B']",
        "Single runs often lie outside it": (
            f"sum(not {TABLE}.final_low.iloc[0] < final(r) < {TABLE}.final_high.iloc[0]"
            " for r in runs) >= 3"
        ),
        "The intervals of the first two groups overlap": (
            f"{TABLE}.final_low.iloc[:2].max() < {TABLE}.final_high.iloc[:2].min()"
        ),
        "lies below both": f"{TABLE}.final_high.iloc[2] < {TABLE}.final_low.iloc[:2].min()",
        "their four seeds average less": (
            f"table.final.max() > {BY_SETTINGS}[{TOP}.learning_rate, {TOP}.gamma] + 0.05"
            f" and abs({BY_SETTINGS}.to_numpy() - scores.final).max() < 1e-9"
        ),
        "With a learning rate of 0.5, the far-sighted agent ends clearly higher": (
            "scores.final_low['learning_rate=0.5, gamma=0.99']"
            " > 2 * scores.final_high['learning_rate=0.5, gamma=0.5']"
        ),
        "With 0.05 the two intervals overlap": (
            f"{SLOW}.final_low.max() < {SLOW}.final_high.min()"
        ),
    },
    "07-movies-and-sharing": {
        "once an evaluation": (
            "sum(1 for _ in __import__('av').open('runs/shared/learning.mp4').decode(video=0))"
            " - len(run.history.evaluations) in (0, 1)"
        ),
        "crosses the lake in 6 steps": "crossing.episodes[0].rewards.tolist() == [0] * 5 + [1]",
        "Each of the four files is under 2 MB": (
            "[0 < f.stat().st_size < 2e6 for f in Path('runs/shared').iterdir()] == [True] * 4"
        ),
        "this lesson is written under `runs/`": "[*Path().iterdir()] == [Path('runs')]",
    },
    "08-why-doesnt-it-learn": {
        "The return never leaves 0": f"not {MEANS.format('first')}.any()",
        "One fault often gives several findings": f"len({KINDS.format('first')}) > 1",
        "The most basic comes first": f"{KINDS.format('first')}[0] == 'no_reward'",
        "It learns a little, and stays under 100": f"20 < {MEANS.format('second')}.max() < 100",
        "the observations of its episodes do": f"{KINDS.format('second')} == ['observation_scale']",
        "The return stays under 100 again": f"{MEANS.format('third')}.max() < 100",
        "the first updates are larger than the weights": (
            f"{OF_LAYER_1.format('update_ratio')}.iloc[0] > 1"
        ),
        "more than 8 in 10 end up dormant": f"{OF_LAYER_1.format('dormant')}.iloc[-1] > 0.8",
    },
    "09-does-it-generalise": {
        "about twice as much as the rule": (
            f"1.8 < {SEEN}.iloc[-1] / run.history.baselines['rule'] < 2.4"
        ),
        "it peaks early": f"{UNSEEN}.idxmax() <= 4 and {UNSEEN}.max() > {RULE} + 1.5",
        "falls back to the rule's level": f"abs({UNSEEN}.iloc[-1] - {RULE}) < 0.7",
        "looks for this pattern too": "'overfitting' in set(nbviz.diagnose(run).findings.kind)",
        "wins some days and loses others": (
            "5 < (validation.evaluation_episodes.episode_return.tail(20)"
            " > [plain_loop(rule, [day]) for day in range(20, 40)]).sum() < 15"
        ),
        "kept the weights that did best on the validation days": (
            f"np.isclose(plain_loop(greedy, range(20, 40)), {UNSEEN}.max())"
        ),
        "with the best training score of all": f"{SEEN}.iloc[-1] > 0.99 * {SEEN}.max()",
        "loses to the rule": "scores['last agent'] < scores['rule']",
        "beats the rule, but by less": (
            f"0 < scores['best agent'] - scores['rule'] < {UNSEEN}.max() - {RULE}"
        ),
    },
}

# The same, once the lesson's folded answers are filled in.
WALKS = "[one for one in Out.values() if '1×4' in repr(one)][-1].scene.slider.captions"
EXACT = "world.optimal_q(0.9)"
LOSS = "run.history.metrics.query('name == \"loss\"').value"
ANSWERED = {
    "01b-value-iteration": {
        "only the cell left of the goal has a value: 0.8": (
            "np.allclose(tables[1], 0.8 * np.eye(12)[2])"
        ),
        "gets a value in the fifth sweep": "[bool(v[8]) for v in tables].index(True) == 5",
        "After 30 sweeps, every error is below 0.001": (
            f"abs(tables[30] - {EXACT}.max(axis=1)).max() < 0.001"
        ),
        "It jumps into the pit": (
            "harsh.optimal_q(0.9)[6].argmax() == 2"
            " and np.allclose(harsh_values, harsh.optimal_q(0.9).max(axis=1), atol=1e-3)"
        ),
    },
    "01c-q-learning": {
        "The first walk changes one entry: that of the step into the goal, to 0.5": (
            f"[words.split('takes ')[1] for words in {WALKS}[1:4]]"
            " == ['q[0, 2] from 0 to 0.', 'q[1, 2] from 0 to 0.', 'q[2, 2] from 0 to 0.5.']"
        ),
        "first changes in the third walk, to about 0.1": (
            f"'q[0, 2] from 0 to 0.101' in {WALKS}[7]"
        ),
        "a table for every ten episodes": "len(tables) == 101",
        "each state's highest value is within 0.1 of the exact one": (
            f"abs(tables[-1].max(axis=1) - {EXACT}.max(axis=1)).max() < 0.1"
        ),
        "the arrows lead up and then right": (
            "tables[-1][[8, 4, 0, 1, 2]].argmax(axis=1).tolist() == [3, 3, 2, 2, 2]"
        ),
    },
    "03b-policy-gradient": {
        "its first episodes last about 20 steps": f"12 < {TRAINING}[:20].mean() < 28",
        "its last ones more than 100 on average": f"{TRAINING}.tail(20).mean() > 100",
        "more than tenfold": f"{LOSS}.tail(20).mean() > 10 * {LOSS}[:20].mean()",
        "one episode can last several times as long as another": (
            f"{TRAINING}.tail(30).max() > 2.5 * {TRAINING}.tail(30).min()"
        ),
        "The push toward the side that the pole is falling to": (
            "policy(states['tipping left']).probs[0] > 0.6 < policy(state).probs[1]"
        ),
    },
    "08-why-doesnt-it-learn": {
        "the lake's agent reaches the goal": (
            f"{MEANS.format('first')}.iloc[-1] == 0.5 and not {KINDS.format('first')}"
        ),
        "both poles stay up for more than 300 steps": (
            f"{MEANS.format('second')}.iloc[-1] > 300 and {MEANS.format('third')}.iloc[-1] > 300"
        ),
        "With the old ones, the same agent keeps the pole up": f"not {KINDS.format('second')}",
        "about a hundredth of their size, or less": (
            f"{OF_LAYER_1.format('update_ratio')}.median() < 0.02"
        ),
    },
}
