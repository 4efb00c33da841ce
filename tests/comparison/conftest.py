import pytest

from nbviz.comparison import follow


@pytest.fixture
def between_looks(monkeypatch):
    """Gives ``follow`` a clock that moves only as it pauses, and one action for each pause."""

    class Clock:
        now = 1000.0
        actions = iter(())

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds
            assert self.now < 5000, "follow never ended"
            next(self.actions, lambda: None)()

        def __call__(self, *actions):
            self.actions = iter(actions)

        @property
        def elapsed(self):
            return self.now - 1000

    monkeypatch.setattr(follow, "time", clock := Clock())
    return clock
