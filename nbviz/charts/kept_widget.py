"""A widget of a finished scene, which a saved notebook keeps."""

from __future__ import annotations

from typing import Any

from nbviz.charts import live
from nbviz.charts.scene import Scene
from nbviz.charts.widget import SceneWidget


class KeptWidget(SceneWidget):
    """Inside another widget it is one. By itself it shows as a plain output."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene = scene
        self.post(live.LiveView().set(scene, final=True).messages())

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return live.bundle(self.scene)

    _ipython_display_ = None  # That of ipywidgets 7 would come first.
