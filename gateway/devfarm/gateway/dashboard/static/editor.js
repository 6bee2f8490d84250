// The spec editor: a preview while typing, shortcuts, and a warning before text is lost.

import { post } from "./api.js";
import { morph } from "./morph.js";

export function startEditor(form) {
  const { text, path } = form.elements;
  const preview = document.getElementById("preview");
  const addressOfPath = () => `/spec?${new URLSearchParams({ path: path.value })}`;
  let saved = text.value;
  let timer;

  async function showPreview() {
    const typed = text.value;
    const reply = await post("parts/preview", { text: typed });
    if (typed !== text.value) return;
    if (reply.problem) preview.textContent = reply.problem;
    else morph(preview, reply.html);
  }

  function selectLine(number) {
    const lines = text.value.split("\n");
    const end = lines.slice(0, number).join("\n").length;
    text.setSelectionRange(end - lines[number - 1].length, end);
    text.focus();
  }

  text.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(showPreview, 150);
  });
  preview.addEventListener("click", ({ target }) => {
    if (target.dataset.line) selectLine(Number(target.dataset.line));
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
  form.addEventListener("keydown", (event) => {
    const action = (event.ctrlKey || event.metaKey) && { s: "save", Enter: "run" }[event.key];
    if (!action) return;
    event.preventDefault();
    form.requestSubmit(form.querySelector(`[data-action=${action}]`));
  });
  form.addEventListener("accepted", ({ detail: sent }) => {
    saved = sent.text;
    history.replaceState(null, "", addressOfPath());
  });
  addEventListener("beforeunload", (event) => {
    if (text.value !== saved) event.preventDefault();
  });
  showPreview();
}
