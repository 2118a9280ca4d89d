// The log viewer: opens at the line asked for, and loads more lines in place.

const MARGIN_PIXELS = 38;

// Set up the viewer, if this page has one.
export function enhanceLog() {
  const log = document.getElementById("log");
  if (!log) return;
  const target = log.querySelector(".target");
  if (target) showWithTraceback(log, target);
  const chosen = document.querySelector(".jumps .chosen");
  if (chosen) chosen.parentElement.scrollTop = chosen.offsetTop - chosen.offsetHeight;

  document.querySelector("[data-unfold]").addEventListener("click", ({ target: button }) => {
    const unfold = button.textContent === "Unfold all";
    for (const group of log.querySelectorAll("details")) group.open = unfold;
    button.textContent = unfold ? "Fold all" : "Unfold all";
  });

  log.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (link.dataset.more) return loadMore(log, link);
    history.replaceState(null, "", link.href);
    log.querySelector(".target")?.classList.remove("target");
    link.parentElement.classList.add("target");
  });
}

// Scroll to the line's traceback, or to as much of its end as fits above the line.
function showWithTraceback(log, target) {
  const opening = document.getElementById(log.dataset.opening) ?? target;
  const wanted = opening === target ? log.clientHeight / 2 : target.offsetTop - opening.offsetTop + MARGIN_PIXELS;
  const above = Math.max(Math.min(wanted, log.clientHeight - target.offsetHeight - MARGIN_PIXELS), 0);
  // The browser scrolls to the URL's #fragment by itself, possibly later, and this makes it stop at the same place.
  target.style.scrollMarginTop = `${above}px`;
  log.scrollTop = target.offsetTop - above;
}

// Replace a link to earlier or later lines with those lines.
async function loadMore(log, link) {
  const response = await fetch(link.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const added = [...page.getElementById("log").children].filter(
    ({ dataset }) => !dataset.more || dataset.more === link.dataset.more,
  );
  const fromBottom = log.scrollHeight - log.scrollTop;
  link.replaceWith(...added);
  if (link.dataset.more === "earlier") log.scrollTop = log.scrollHeight - fromBottom;
}
