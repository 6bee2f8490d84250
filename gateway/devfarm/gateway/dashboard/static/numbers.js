// Line numbers for a text area. An unseen copy of the text lies under it and wraps as it does,
// so each number stands beside its own line.

export function numberLines(text, copy) {
  const follow = () => (copy.scrollTop = text.scrollTop);

  function draw() {
    const lines = text.value.split("\n");
    for (let extra = copy.childElementCount - lines.length; extra > 0; extra--) copy.lastChild.remove();
    let row = copy.firstChild;
    for (const line of lines) {
      row ??= copy.appendChild(document.createElement("div"));
      if (row.textContent !== line) row.textContent = line;
      row = row.nextSibling;
    }
    follow();
  }

  text.addEventListener("input", draw);
  text.addEventListener("scroll", follow);
  new ResizeObserver(() => {
    copy.style.width = `${text.getBoundingClientRect().width - text.offsetWidth + text.clientWidth}px`;
    follow();
  }).observe(text);
  draw();

  return {
    mark(numbers) {
      for (const row of copy.querySelectorAll(".marked")) row.className = "";
      for (const number of numbers) copy.children[number - 1].className = "marked";
    },
    select(number) {
      const row = copy.children[number - 1];
      if (!row) return;
      const end = text.value.split("\n", number).join("\n").length;
      text.focus({ preventScroll: true });
      text.setSelectionRange(end - row.textContent.length, end);
      text.scrollTop = row.offsetTop - text.clientHeight / 2;
      text.scrollIntoView({ block: "nearest" });
    },
  };
}
