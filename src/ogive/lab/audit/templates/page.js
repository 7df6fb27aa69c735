"use strict";

// The address says which cell is open, so a link to it can be shared and Back closes it.
function followAddress() {
  const wanted = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  const open = document.querySelector("dialog[open]");
  if (open === wanted) return;
  open?.close();
  if (wanted instanceof HTMLDialogElement) wanted.showModal();
}
addEventListener("hashchange", followAddress);
followAddress();

let opener;
document.querySelector("main").addEventListener("click", ({ target }) => { opener = target.closest("a"); });
document.addEventListener("close", ({ target }) => {
  if (location.hash === `#${target.id}`) location.replace("#_");
  opener?.focus();
}, true);

// Each map is one stop for Tab, and the arrow keys move within it.
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
for (const map of document.querySelectorAll(".map")) {
  const links = [...map.querySelectorAll("a")];
  const stopAt = (chosen) => links.forEach((link) => { link.tabIndex = link === chosen ? 0 : -1; });
  stopAt(links[0]);
  map.addEventListener("focusin", ({ target }) => stopAt(target));
  map.addEventListener("keydown", (event) => {
    if (!(event.key in MOVES) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, across] = MOVES[event.key];
    let cell = event.target.closest("td");
    do cell = map.rows[cell.parentNode.rowIndex + down]?.cells[cell.cellIndex + across];
    while (cell && !cell.querySelector("a"));
    cell?.querySelector("a").focus();
  });
}

// A reproducer gets its Copy button when it is first opened.
document.addEventListener("toggle", ({ target }) => {
  if (!target.matches(".findings details") || !navigator.clipboard || target.querySelector("button")) return;
  const button = target.appendChild(document.createElement("button"));
  button.textContent = "Copy";
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(target.querySelector("pre").textContent);
    button.textContent = "Copied";
  });
}, true);
