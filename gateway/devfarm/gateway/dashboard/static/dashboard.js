// Keeps the page as the server draws it, fills its parts, and sends its forms.

import { events, post, takeToken } from "./api.js";
import { startEditor } from "./editor.js";
import { morph } from "./morph.js";

const [page, outage, notice] = ["page", "outage", "notice"].map((id) => document.getElementById(id));
const askedParts = new WeakSet();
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
      if (name === "end") isLive = false;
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
  if (editor) startEditor(editor);
}

function showOutage(cause) {
  const text = `Not connected: ${cause}. This page keeps trying.`;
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
  if (reply.problem) part.textContent = reply.problem;
  else part.innerHTML = reply.html;
  const seconds = reply.problem ? 3 : part.dataset.againAfter;
  if (!seconds) return;
  setTimeout(() => {
    askedParts.delete(part);
    if (!document.hidden) fillParts();
  }, seconds * 1000);
}

async function send(form, button) {
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const sent = Object.fromEntries(new FormData(form, button));
  form.ariaBusy = "true";
  const reply = await post(`actions/${button.dataset.action}`, sent);
  form.ariaBusy = "false";
  if (reply.fields) {
    for (const [name, value] of Object.entries(reply.fields)) form.elements[name].value = value;
    form.dispatchEvent(new CustomEvent("accepted", { detail: sent }));
  }
  if (reply.go) return location.assign(reply.go);
  notice.className = reply.problem ? "shown problem" : "shown";
  notice.firstChild.textContent = reply.problem || reply.said;
  follow();
}

function search(text) {
  const query = new URLSearchParams(location.search);
  query.set("search", text);
  query.delete("before");
  history.replaceState(null, "", `?${query}`);
  follow();
}

page.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.ariaBusy !== "true") send(event.target, event.submitter);
});
page.addEventListener("input", ({ target }) => target.id === "search" && search(target.value));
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
