"""Small runs and logs whose right answers can be worked out by hand."""

import nbviz
from nbviz.readers.loading import read_all
from nbviz.readers.options import TableOptions

HEADER = '#{"t_start": 1700000000.0, "env_id": "CartPole-v1"}\nr,l,t\n'


def monitor(folder, returns, length=10, seconds=1.0):
    """A Monitor log with an episode every ``length`` steps. Returns the file."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = (f"{value},{length},{seconds * i}\n" for i, value in enumerate(returns, 1))
    (folder / "monitor.csv").write_text(HEADER + "".join(rows))
    return folder / "monitor.csv"


def scored(returns, length=10, **options):
    """The same as a finished run of nbviz's own."""
    with nbviz.Run(show=False, **options) as run:
        for value in returns:
            run.advance(length)
            run.log_episode(value, length)
    return run


def read(path):
    """As ``nbviz.load``, with its warning as text. Of a table's several runs, the first."""
    histories, warning = read_all(path, TableOptions())
    return histories[0], warning
