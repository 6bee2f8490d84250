// Keeps the page as the server draws it, and fills its parts.

import { events, post, takeToken } from "./api.js";
import { startEditor } from "./editor.js";
import { sendForms } from "./forms.js";
import { morph } from "./morph.js";

const [page, outage, notice] = ["page", "outage", "notice"].map((id) => document.getElementById(id));
const askedParts = new WeakSet();
const awaitingNews = [];
let following = new AbortController();
let isLive = true;

async function follow() {
  following.abort();
  const { signal } = (following = new AbortController());
  // A browser has few connections for one host, so a hidden tab gives its own back.
  while (isLive && !signal.aborted && !document.hidden) {
    for await (const [name, text] of events(`pages${location.pathname}${location.search}`, signal)) {
      if (name === "page") showPage(text);
      if (name === "outage") showOutage(text);
      for (const resolve of awaitingNews.splice(0)) resolve();
      if (!isLive) return;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

function showPage(html) {
  outage.hidden = true;
  morph(page, html);
  document.title = `${page.querySelector("h1").textContent} · Developer Farm`;
  fillParts();
  const editor = document.getElementById("editor");
  // Drawn again, it would take on a version of the file that its text is not from.
  isLive = !editor;
  if (editor) startEditor(editor);
}

function showOutage(cause) {
  const text = `Not up to date: ${cause}. This page keeps trying.`;
  if (outage.textContent !== text) outage.textContent = text;
  outage.hidden = false;
}

function fillParts() {
  for (const part of page.querySelectorAll("[data-part]")) {
    if (!askedParts.has(part) && !part.closest("details:not([open])")) fill(part);
  }
}

async function fill(part) {
  askedParts.add(part);
  const [name, query] = part.dataset.part.split("?");
  const reply = await post(`parts/${name}`, Object.fromEntries(new URLSearchParams(query)));
  part.innerHTML = reply.html ?? '<p class="callout problem"></p>';
  if (reply.problem) part.firstChild.textContent = reply.problem;
  const seconds = reply.problem ? 3 : part.dataset.againAfter;
  if (!seconds) return;
  setTimeout(() => {
    askedParts.delete(part);
    if (!document.hidden) fillParts();
  }, seconds * 1000);
}

async function showReply(reply) {
  notice.className = reply.problem ? "shown problem" : "shown";
  notice.firstChild.textContent = reply.problem || reply.said;
  if (!isLive) return;
  await new Promise((resolve) => {
    awaitingNews.push(resolve);
    follow();
  });
}

function search(text) {
  const query = new URLSearchParams(location.search);
  query.set("search", text);
  query.delete("before");
  history.replaceState(null, "", `?${query}`);
  follow();
}

sendForms(page, showReply);
page.addEventListener("input", ({ target }) => {
  // “Saved” is true no longer, and may lie over the caret.
  if (notice.className === "shown") notice.className = "";
  if (target.id === "search") search(target.value);
  // What is typed under “Uphold” would be thrown away.
  if (target.matches(".dispute textarea")) target.parentNode.querySelector("[value=correct]").checked = true;
});
page.addEventListener("toggle", fillParts, true);
notice.lastChild.addEventListener("click", () => (notice.className = ""));
document.addEventListener("visibilitychange", follow);
addEventListener("hashchange", takeToken);
addEventListener("keydown", (event) => {
  const box = document.getElementById("search");
  if (event.key === "Escape") notice.className = "";
  if (event.key === "/" && box && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});

const section = location.pathname.split("/")[1] || "runs";
document.querySelector(`[data-section="${section}"]`).ariaCurrent = "page";
takeToken();
follow();
