"""An ``ipywidgets.Output``. It ignores updates by id, so what changes in it must be a widget."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from nbviz.display import capture
from nbviz.display.capture import in_notebook
from nbviz.display.viewer import NotebookViewer, Page, Status

if TYPE_CHECKING:
    from ipywidgets import Output, VBox, Widget

_VIEW = "application/vnd.jupyter.widget-view+json"
_shown: WeakKeyDictionary[Output, dict[str, VBox]] = WeakKeyDictionary()


def check_output(output: object) -> None:
    import ipywidgets

    if not isinstance(output, ipywidgets.Output):
        raise TypeError(f"output must be an ipywidgets.Output(), not {output!r:.60}.")


def show_in(output: Output, widget: Widget, role: str = "dashboard") -> None:
    """Put a widget in an ``Output``, in place of the last one that nbviz put there in this role."""
    import ipywidgets
    from IPython.display import display

    if (previous := _shown.setdefault(output, {}).get(role)) is not None:
        gone, previous.children = previous.children[0], ()
        for part in (*getattr(gone, "children", ()), gone):
            part.close()
    holder = _shown[output][role] = ipywidgets.VBox([widget])
    if in_notebook():
        # Setting ``outputs`` would be undone by the browser's late answer to a ``clear_output``.
        with output:
            display(holder)
    else:
        view = {"model_id": holder.model_id, "version_major": 2, "version_minor": 0}
        output.outputs += ({"output_type": "display_data", "data": {_VIEW: view}, "metadata": {}},)


class _BoxViewer(NotebookViewer):
    """A box of widgets: the progress line, and below it the pictures."""

    def __init__(self) -> None:
        self._box: VBox = None
        self._widget: Widget | None = None
        self._outputs: list[Output] = []
        """Those that were capturing when the box was shown."""

    def open(self) -> None:
        import ipywidgets

        self._box = ipywidgets.VBox([ipywidgets.HTML()])
        self._present()
        if in_notebook():
            capture.after_clearing(self._on_clearing)

    def close(self) -> None:
        capture.forget(self._on_clearing)

    def status(self, status: Status) -> None:
        if self._box is not None:
            line = self._box.children[0]
            line.value = status.as_html() if status.text else ""
            line.layout.display = None if status.text else "none"

    def page(self, page: Page, *, whole: bool = False) -> None:
        if page is not self._page:
            self.remove_picture()
            self._page = page
            self._widget = page.widget()
            self.add(self._widget)

    def remove_picture(self) -> None:
        if self._widget is not None:
            self._box.children = [part for part in self._box.children if part is not self._widget]
            self._widget.close()
        self.next_picture()

    def next_picture(self) -> None:
        self._widget = self._page = None

    def html(self, markup: str) -> None:
        import ipywidgets

        self.add(ipywidgets.HTML(markup))

    def add(self, widget: Widget) -> None:
        """Put a widget below the picture. It goes when the next run takes this ``Output``."""
        if self._box is None:
            self.open()
        self._box.children = (*self._box.children, widget)

    def _present(self) -> None:
        raise NotImplementedError

    def _on_clearing(self) -> None:
        from IPython.display import display

        now = capture.capturing_outputs()
        if all(output in now for output in self._outputs) and len(now) == len(self._outputs):
            display(self._box)


class CapturedViewer(_BoxViewer):
    """Inside ``with Output():`` or ``interact``."""

    def _present(self) -> None:
        from IPython.display import display

        self._outputs = capture.capturing_outputs()
        display(self._box)


class WidgetViewer(_BoxViewer):
    """In the ``Output`` that was passed as ``output=``, which works from a button too."""

    def __init__(self, output: Output) -> None:
        super().__init__()
        check_output(output)
        self._output = output

    def write(self, line: str) -> None:
        if not in_notebook():
            self._output.append_stdout(f"{line}\n")
            return
        with self._output:  # From a button, a plain print would go to the log console.
            print(line, flush=True)

    def _present(self) -> None:
        self._outputs = list({self._output, *capture.capturing_outputs()})
        show_in(self._output, self._box)
