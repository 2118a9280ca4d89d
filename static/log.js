// The log viewer: opens at the line asked for, and loads more lines in place.

// Set up the viewer, if this page has one.
export function enhanceLog() {
  const log = document.getElementById("log");
  if (!log) return;
  const target = log.querySelector(".target");
  if (target) log.scrollTop = target.offsetTop - log.clientHeight / 2;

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
