// Sends the page's forms, so that one wish is one action, however often it is clicked or keyed.

import { post } from "./api.js";

// `showReply` resolves once the page shows what the action did, and so no longer offers it.
export function sendForms(page, showReply) {
  const underWay = new Set();
  const turns = new WeakMap();

  async function send(form, button) {
    const address = `actions/${button.dataset.action}`;
    const sent = Object.fromEntries(new FormData(form, button));
    let reply = await post(address, sent);
    while (reply.question && confirm(reply.question)) reply = await post(address, { ...sent, ...reply.if_yes });
    const fields = Object.entries(reply.fields ?? {});
    for (const [name, value] of fields) form.elements[name].value = value;
    if (fields.length) form.dispatchEvent(new CustomEvent("accepted", { detail: sent }));
    if (reply.go) location.assign(reply.go);
    else await showReply(reply);
    return Boolean(reply.go);
  }

  async function take(form, button) {
    const { action, confirm: question } = button.dataset;
    // A second save holds newer text, so it only waits for its turn.
    if ((underWay.has(action) && action !== "save") || (question && !confirm(question))) return;
    underWay.add(action);
    form.ariaBusy = "true";
    const turn = Promise.resolve(turns.get(form)).then(() => send(form, button));
    turns.set(form, turn);
    const isLeaving = await turn;
    if (turns.get(form) === turn) form.ariaBusy = "false";
    if (!isLeaving) return underWay.delete(action);
    // The page takes keys until the next one has come. The person may also stay, or come back.
    for (const sign of ["input", "pageshow"]) addEventListener(sign, () => underWay.delete(action), { once: true });
  }

  page.addEventListener("submit", (event) => {
    event.preventDefault();
    take(event.target, event.submitter);
  });
  // By its second click, another button may lie under a double click.
  page.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.dataset.action) event.preventDefault();
  });
  page.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
  });
}
