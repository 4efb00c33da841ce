import inspect
import re
from pathlib import Path

import pytest

from nbviz import agents

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", ["agents.md", "teaching.md"])
def test_the_examples_run_and_their_agent_finds_the_way_up(page):
    text, scope = (DOCS / page).read_text(encoding="utf-8"), {}
    for example in re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE):
        exec(example, scope)
    assert scope["run"].history.evaluations.return_mean.iloc[-1] == -13


@pytest.mark.parametrize(("column", "kind"), list(enumerate(["QLearning", "DQN", "PPO"], 2)))
def test_the_table_of_arguments_has_each_agent_s_defaults(column, kind):
    section = (DOCS / "agents.md").read_text(encoding="utf-8").split("## Arguments")[1]
    rows = [line.split("|") for line in section.split("##")[0].splitlines() if line[:3] == "| `"]
    stated = {
        name: eval(value.strip("` ").replace(",", ""))
        for row in rows
        if row[column].strip()
        for name, value in zip(re.findall(r"\w+", row[1]), row[column].split(", "), strict=True)
    }
    parameters = inspect.signature(getattr(agents, kind)).parameters
    assert stated == {n: p.default for n, p in parameters.items() if n not in ("env", "seed")}
