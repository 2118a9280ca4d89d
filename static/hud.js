// The entry point of the pages' scripts. Every page works without them.
import { drawCharts } from "./charts.js";
import { nameColumns } from "./grid.js";
import { bindKeys } from "./keys.js";
import { keepLive } from "./live.js";
import { enhanceLog } from "./log.js";
import { wrapLongNames } from "./wrap.js";

// Submit a filter when it is picked. An arrow or a letter changes a closed list at each press, so that does not submit.
let browsing = false;
document.addEventListener("keydown", ({ key, target }) => {
  browsing = target.matches("select") && key !== "Enter" && key !== " ";
});
for (const type of ["keyup", "pointerdown"]) document.addEventListener(type, () => (browsing = false));
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select") && !browsing) target.form.requestSubmit();
});

// The server acts on a double click once, but the browser would drop its first response, which may show a new token.
const DOUBLE_CLICK_MS = 3000;
const sentAt = new WeakMap();
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (event.timeStamp - sentAt.get(form) < DOUBLE_CLICK_MS) event.preventDefault();
  else sentAt.set(form, event.timeStamp);
});

// A Copy button copies the command before it.
document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const command = target.previousElementSibling;
  getSelection().selectAllChildren(command);
  // Only a secure page has a clipboard; elsewhere the text is left selected.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(command.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 2000);
  }
});

// Scroll each log excerpt within `root` to its marked line.
function showFailingLines(root) {
  for (const line of root.querySelectorAll(".excerpt mark")) {
    const excerpt = line.parentElement;
    excerpt.scrollTop = line.offsetTop - excerpt.offsetTop - excerpt.clientHeight * 0.7;
  }
}

// Scroll a matrix that is wider than the screen to its first failure, or only passes might show.
function showFirstFailure() {
  const cell = document.querySelector(".matrix .hit");
  if (!cell) return;
  const frame = cell.closest(".scroll");
  if (cell.offsetLeft + cell.offsetWidth > frame.clientWidth) frame.scrollLeft = cell.offsetLeft - frame.clientWidth / 2;
}

// Runs again each time that the page refreshes its content.
function enhanceContent() {
  wrapLongNames();
  drawCharts();
}

bindKeys();
nameColumns();
keepLive(enhanceContent);
enhanceContent();
enhanceLog();
showFirstFailure();
showFailingLines(document);
document.addEventListener("toggle", ({ target }) => showFailingLines(target), { capture: true });
