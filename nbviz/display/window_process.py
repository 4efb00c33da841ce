"""A script that shows the pictures on its standard input in a window, until that input ends."""

from __future__ import annotations

import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress


def main() -> None:
    import tkinter

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is meant for the training.
    pictures: queue.Queue[bytes | None] = queue.Queue(maxsize=1)
    root = tkinter.Tk()
    root.title("nbviz")
    image = tkinter.PhotoImage()
    tkinter.Label(root, image=image, background="white", borderwidth=0).pack()

    def receive() -> None:
        # Not sys.stdin itself, whose lock this thread would hold when the window is closed.
        stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                pictures.put(pickle.load(stream))
        pictures.put(None)

    def show() -> None:
        with suppress(queue.Empty):
            if (picture := pictures.get_nowait()) is None:
                root.destroy()
                return
            width, height = map(int, picture.split(maxsplit=3)[1:3])
            image.configure(data=picture, format="PPM", width=width, height=height)
        root.after(10, show)

    threading.Thread(target=receive, daemon=True).start()
    show()
    root.mainloop()


if __name__ == "__main__":
    main()
