// The spec editor: a preview while typing, shortcuts, and a warning before text is lost.

import { post } from "./api.js";
import { morph } from "./morph.js";
import { numberLines } from "./numbers.js";

export function startEditor(form) {
  const { text, path } = form.elements;
  const preview = document.getElementById("preview");
  const addressOfPath = () => `/spec?${new URLSearchParams({ path: path.value })}`;
  const lines = numberLines(text, document.getElementById("numbers"));
  let saved = text.value;
  let timer;

  async function showPreview() {
    const typed = text.value;
    const reply = await post("parts/preview", { text: typed });
    if (typed !== text.value) return;
    morph(preview, reply.html ?? '<p class="callout problem"></p>');
    if (reply.problem) preview.firstChild.textContent = reply.problem;
    lines.mark([...preview.querySelectorAll("[data-line]")].map((remark) => remark.dataset.line));
  }

  text.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(showPreview, 150);
  });
  preview.addEventListener("click", ({ target }) => {
    if (target.dataset.line) lines.select(Number(target.dataset.line));
  });
  form.elements.open.addEventListener("click", () => {
    if (path.reportValidity()) location.assign(addressOfPath());
  });
  // With nothing typed there is nothing to save, so Enter opens.
  path.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || text.value !== saved) return;
    event.preventDefault();
    form.elements.open.click();
  });
  addEventListener("keydown", (event) => {
    // On a keyboard without Latin letters, the key is known by its place.
    const key = /^[ -~]+$/.test(event.key) ? event.key.toLowerCase() : event.code;
    const action = { s: "save", KeyS: "save", enter: "run" }[key];
    if (!action || !(event.ctrlKey || event.metaKey) || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) form.requestSubmit(form.querySelector(`[data-action=${action}]`));
  });
  // A save needs a path, and none of a run's options.
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!path.reportValidity()) event.stopPropagation();
  });
  form.addEventListener("accepted", ({ detail: sent }) => {
    saved = sent.text;
    document.querySelector("h1").textContent = path.value;
    document.title = `${path.value} · Developer Farm`;
    history.replaceState(null, "", addressOfPath());
  });
  addEventListener("beforeunload", (event) => {
    if (text.value !== saved) event.preventDefault();
  });
  showPreview();
}
