"""Seeking in Firefox. Playwright cannot drive Debian's build, so the page drives itself."""

import json
import os
import queue
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from support.lab import PATIENCE
from support.stamp import BITS, READ_VIDEO, Stamp, cycling

import nbviz

STEPS = [*np.random.default_rng(0).integers(0, 300, 40).tolist(), 300, 0, 25, 24]
DRIVER = f"""<script>
const until = async test => {{ while (!test()) await new Promise(go => setTimeout(go, 10)); }};
const one = selector => document.querySelector(selector);
async function stamp(step) {{
    await until(() => one(`[data-frame="${{step}}"] video`) || one(".nbviz-blank"));
    return one(".nbviz-message").textContent || ({READ_VIDEO})(one("video"), {BITS});
}}
(async () => {{
    const seen = [];
    for (const step of {STEPS}) {{
        one("input").value = step;
        one("input").dispatchEvent(new Event("input"));
        seen.push(await stamp(step));
    }}
    one(".nbviz-primary").click();
    await until(() => one(".nbviz-player").dataset.step > 40);
    one(".nbviz-primary").click();
    const paused = Number(one(".nbviz-player").dataset.step);
    return [seen, paused, await stamp(paused)];
}})().catch(String).then(found => fetch("/seen", {{method: "POST", body: JSON.stringify(found)}}));
</script>"""


@pytest.mark.browser
def test_seeks_and_a_pause_show_the_right_frame(program, tmp_path):
    firefox, results = program("firefox-esr"), queue.SimpleQueue()
    markup = nbviz.play(cycling, Stamp(300), seed=0).save(tmp_path / "x.html").read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/" else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(markup + DRIVER.encode() if self.path == "/" else b"")

        def do_POST(self):
            if self.path == "/seen":
                results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # The server is also its proxy, so that Firefox's own requests go no further.
        settings = {"type": 1, "failover_direct": False, "allow_bypass": False}
        for scheme in ("http", "ssl"):
            settings |= {scheme: "127.0.0.1", f"{scheme}_port": server.server_port}
        (tmp_path / "user.js").write_text(
            "".join(
                f'user_pref("network.proxy.{k}", {json.dumps(v)});\n' for k, v in settings.items()
            )
        )
        address = f"http://127.0.0.1:{server.server_port}/"
        command = [firefox, "--headless", "--no-remote", "--profile", tmp_path, address]
        with subprocess.Popen(command, env=os.environ | {"HOME": str(tmp_path)}) as process:
            try:
                seen, paused, stamp = results.get(timeout=PATIENCE / 1000)
            finally:
                process.terminate()
                server.shutdown()
    assert seen == [[step, sum(t % 3 for t in range(step))] for step in STEPS]
    assert stamp[0] == paused > 40
