// Changes an element's content in place, so that focus, typed text, scrolling and whatever has
// been opened or closed all stay as they are.

export function morph(element, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  morphChildren(element, fresh.content);
}

function morphChildren(parent, fresh) {
  let next = parent.firstChild;
  const dropUntil = (kept) => {
    while (next !== kept) {
      const stale = next;
      next = next.nextSibling;
      stale.remove();
    }
  };
  for (const node of [...fresh.childNodes]) {
    const twin = twinOf(node, next);
    if (twin) {
      dropUntil(twin);
      next = twin.nextSibling;
      morphNode(twin, node);
    } else {
      parent.insertBefore(node, next);
    }
  }
  dropUntil(null);
}

function twinOf(node, candidate) {
  while (node.id && candidate && candidate.id !== node.id) candidate = candidate.nextSibling;
  return candidate?.nodeName === node.nodeName && candidate.id === node.id ? candidate : null;
}

function morphNode(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "aria-busy"].includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  // A part's content comes apart from the page.
  if (!node.dataset.part) morphChildren(node, fresh);
}
