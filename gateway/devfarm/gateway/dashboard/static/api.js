// Talks to the dashboard's server. The token arrives after the link's #, which is never sent
// anywhere, and is kept in localStorage, which no page on another port can read.

export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  }
}

function request(path, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  return fetch(`/api/${path}`, { headers, ...options });
}

const GONE = "the dashboard does not answer; start `devfarm dashboard` and open its link";

// Longer than the server waits for the farm, after which it says so itself.
const SILENCE_MS = 40_000;

async function replyOf(response) {
  const reply = await response.json().catch(() => ({}));
  const isTold = reply.problem || (response.ok && Object.keys(reply).length);
  return isTold ? reply : { problem: `the dashboard failed (HTTP ${response.status})` };
}

export async function post(path, fields) {
  try {
    return await replyOf(await request(path, { method: "POST", body: JSON.stringify(fields) }));
  } catch {
    const doubt = path.startsWith("actions/") ? ". It may have been done: look before you try again" : "";
    return { problem: GONE + doubt };
  }
}

// Server-sent events, read by hand since an EventSource cannot send a header. However the stream
// breaks, ends or falls silent, its last event is an outage.
export async function* events(path, signal) {
  const silence = new AbortController();
  let timer;
  const waitAnew = () => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), SILENCE_MS);
  };
  try {
    waitAnew();
    const response = await request(path, { signal: AbortSignal.any([signal, silence.signal]) });
    if (!response.ok) return yield ["outage", (await replyOf(response)).problem];
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; waitAnew()) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks.filter((each) => !each.startsWith(":"))) {
        const [, name, data] = block.match(/^event: (.*)\ndata: (.*)$/);
        yield [name, JSON.parse(data)];
      }
    }
  } catch {
    // It is told below.
  } finally {
    clearTimeout(timer);
  }
  if (!signal.aborted) yield ["outage", GONE];
}
