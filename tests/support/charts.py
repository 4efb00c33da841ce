"""Using the charts in a browser's page, as a reader would."""

import pytest

from nbviz.display.viewer import CHANNELS


class ChartPage:
    """Panels are found by the start of their titles, and each has its first plot used."""

    def __init__(self, page):
        self.page = page

    def show(self, view):
        """A ``LiveView`` in an empty page."""
        self.page.goto("about:blank")
        self.page.set_content(view.bundle()[0]["text/html"] + "<div class='news'></div>" * CHANNELS)
        self.settle()

    def update(self, view):
        self.deliver(view.update())
        self.settle()

    def deliver(self, update):
        for channel, markup in update.items():
            self.page.locator(".news").nth(channel).evaluate(
                "(node, html) => node.replaceChildren(new Range().createContextualFragment(html))",
                markup,
            )

    def panel(self, title):
        return self.page.locator(f".nbc-panel:has(.nbc-title:text-matches('^{title}'))").first

    def plot(self, title):
        return self.panel(title).locator(".nbc-plot[data-x]").first

    def limits(self, title, axis):
        self.settle()
        return [float(end) for end in self.plot(title).get_attribute(f"data-{axis}").split(",")]

    def settle(self):
        self.page.evaluate(
            "new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))"
        )

    def wait_for_limits(self, title, limits):
        self.settle()
        assert self.limits(title, "x") == pytest.approx(limits)

    def wait_for_updates(self, title, count=3):
        seen = set()
        for _ in range(1200):
            seen.add(self.plot(title).locator(".nbc-marks").inner_html())
            if len(seen) > count:
                return
            self.page.wait_for_timeout(100)
        raise AssertionError(f"{title} changed only {len(seen) - 1} times")

    def point(self, title, x, y=None):
        """The place in the page, found from the drawn axis."""
        self.plot(title).scroll_into_view_if_needed()
        low, high = self.limits(title, "x")
        left, top, width, height = self.plot(title).evaluate(
            """plot => {
                const box = plot.querySelector(".nbc-axis").getBoundingClientRect();
                return [box.left, box.top, box.width, box.height];
            }"""
        )
        share = 0.5
        if y is not None:
            least, most = self.limits(title, "y")
            share = (most - y) / (most - least)
        return left + (x - low) / (high - low) * width, top + share * height

    def hover(self, title, x):
        self.page.mouse.move(*self.point(title, x))

    def click(self, title, x, y=None):
        self.page.mouse.click(*self.point(title, x, y))

    def drag(self, title, start, end):
        self.hover(title, start)
        self.page.mouse.down()
        self.hover(title, end)
        self.page.mouse.up()

    def tip(self, title):
        return self.plot(title).locator(".nbc-tip").inner_text().strip()
