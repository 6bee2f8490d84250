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

export async function post(path, fields) {
  try {
    const response = await request(path, { method: "POST", body: JSON.stringify(fields) });
    return await response.json().catch(() => ({ problem: "it failed; see the dashboard's terminal" }));
  } catch {
    return { problem: GONE };
  }
}

// Server-sent events, read by hand since an EventSource cannot send a header.
export async function* events(path, signal) {
  try {
    const response = await request(path, { signal });
    if (!response.ok) return yield ["outage", (await response.json()).problem];
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const [, name, data] = block.match(/^event: (.*)\ndata: (.*)$/);
        yield [name, JSON.parse(data)];
      }
    }
  } catch {
    if (!signal.aborted) yield ["outage", GONE];
  }
}
