// A view that was saved in mid-run gets no more updates: the reloaded page has forgotten which
// outputs they are for. So it listens to its kernel itself. display/comeback.py is the other end.

/** @import {Stream} from "./stream.js" */

const TARGET = "nbviz.view";
const RETRY = 3000; // Milliseconds.

/** The address of a kernel's messages on this page's own Jupyter server, if the page has one. */
/** @param {string} kernel @param {string} session */
function channelsOf(kernel, session) {
  const config = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "null");
  if (!config) return null;
  const server = new URL(config.wsUrl || config.baseUrl, location.href);
  const address = new URL(`api/kernels/${encodeURIComponent(kernel)}/channels`, server);
  address.protocol = address.protocol.replace("http", "ws");
  address.searchParams.set("session_id", session);
  const needsToken = String(config.appendToken).toLowerCase() === "true" || server.host !== location.host;
  if (config.token && needsToken) address.searchParams.set("token", config.token);
  return address;
}

function randomId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export class Comeback {
  /** @param {Stream} stream @param {string} id Of the view. @param {string} kernel */
  constructor(stream, id, kernel) {
    this.stream = stream;
    this.view = stream.view;
    this.id = id;
    this.kernel = kernel;
    /** @type {WebSocket | null} */
    this.socket = null;
    /** The count of the first message that the kernel was heard to send. */
    this.firstHeard = Infinity;
    this.request = "";
    // It tells when the view leaves the page, as when its notebook is closed, and when it is back.
    this.observer = new ResizeObserver(() => this.follow());
    this.observer.observe(this.view.node);
    this.ended = false;
    this.follow();
  }

  /** Connects or disconnects, as the view now needs. */
  follow() {
    const { live, clips_coming } = this.view.state;
    const wanted = !this.ended && this.view.node.isConnected && (live || clips_coming);
    if (wanted && !this.socket) this.connect();
    if (!wanted && this.socket) {
      this.socket.onclose = null;
      this.socket.close();
      this.socket = null;
    }
  }

  /** @param {import("./types.js").Link} link What the view is left with. */
  end(link) {
    this.ended = true;
    this.observer.disconnect();
    this.follow();
    this.view.setLink(link);
  }

  /** An output has brought a message. If that is no saved one, the outputs do work. */
  /** @param {number} count */
  noteOutput(count) {
    if (count >= this.firstHeard) this.end("outputs");
  }

  connect() {
    const session = randomId();
    const address = channelsOf(this.kernel, session);
    if (!address) return this.end("outputs");
    const socket = (this.socket = new WebSocket(address));
    socket.onclose = () => this.end("lost");
    socket.onmessage = ({ data }) => typeof data === "string" && this.hear(JSON.parse(data));
    socket.onopen = () => {
      socket.onclose = () => {
        this.socket = null;
        setTimeout(() => this.follow(), RETRY);
      };
      this.view.setLink("kernel");
      this.ask(session);
    };
  }

  /** For what was missed. A busy kernel answers when its cell has ended. @param {string} session */
  ask(session) {
    this.request = randomId();
    const [msg_id, date] = [randomId(), new Date().toISOString()];
    const header = { msg_id, msg_type: "comm_open", session, username: "", date, version: "5.3" };
    const content = { comm_id: this.request, target_name: TARGET, data: { view: this.id } };
    this.socket.send(JSON.stringify({ channel: "shell", header, parent_header: {}, metadata: {}, content }));
  }

  /** @param {{header: {msg_type: string}, content: any}} message */
  hear({ header, content }) {
    const restarts = header.msg_type === "shutdown_reply" || /^(restarting|dead)$/.test(content.execution_state);
    const answers = header.msg_type === "comm_close" && content.comm_id === this.request;
    if (restarts || (answers && !content.data?.messages)) return this.end("lost");
    const texts = answers ? content.data.messages : this.messagesIn(content.data?.["text/html"]);
    for (const text of texts) {
      const message = JSON.parse(text);
      if (!answers) this.firstHeard = Math.min(this.firstHeard, message.head?.count ?? Infinity);
      this.stream.receive(message);
    }
    this.follow();
  }

  /** Those for this view. A parsed document runs no script. @param {unknown} markup */
  messagesIn(markup) {
    if (typeof markup !== "string" || !markup.includes(this.id)) return [];
    const page = new DOMParser().parseFromString(markup, "text/html");
    return [...page.querySelectorAll(`script[data-nbviz-scene="${this.id}"]`)].map((one) => one.textContent);
  }
}
