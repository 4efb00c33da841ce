"""Running cells in a real kernel."""

import base64
import io

import nbformat
from nbclient import NotebookClient
from PIL import Image


def notebook(*cells):
    spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    code = [nbformat.v4.new_code_cell(source) for source in cells]
    return nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": spec})


def execute(*cells, folder=".", timeout=240):
    """The notebook as it would be saved after running the cells."""
    resources = {"metadata": {"path": str(folder)}}
    return NotebookClient(notebook(*cells), timeout=timeout, resources=resources).execute()


def pictures(cell):
    bundles = [output.get("data", {}) for output in cell.outputs]
    encoded = [data[kind] for data in bundles for kind in data if kind.startswith("image/")]
    return [Image.open(io.BytesIO(base64.b64decode(picture))) for picture in encoded]


def printed(cell, stream="stdout"):
    return "".join(output.text for output in cell.outputs if output.get("name") == stream)
