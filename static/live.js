// Refreshes the parts of a page marked data-live="SECONDS", without losing the reader's place: as soon as the
// repository's revision changes, and otherwise that often, for what only time changes.

const STATEFUL = "details, .scroll, .excerpt";
const CHECK_EVERY_MS = 2000;
// A page that is slow to make is fetched less often, however busy the repository is.
const PAUSE_PER_FETCH_TIME = 15;

// Start checking for changes. `afterUpdate` is called after each part is replaced.
export function keepLive(afterUpdate) {
  const parts = () => [...document.querySelectorAll("[data-live]")];
  // A page that only has the sync banner, like a log or a form, is not worth fetching again.
  if (!document.querySelector("main[data-live]")) return;
  const shown = new Map(parts().map((part) => [part.id, comparable(part)]));
  let { revision, revisionUrl } = document.body.dataset;
  let fetchedAt = performance.now();

  async function refresh() {
    const response = await fetch(location.href).catch(() => null);
    if (!response?.ok || response.redirected) return;
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of parts()) {
      const next = fresh.getElementById(part.id);
      if (!next || isInUse(part) || comparable(next) === shown.get(part.id)) continue;
      shown.set(part.id, comparable(next));
      replace(part, next);
      afterUpdate();
    }
  }

  async function hasChanged() {
    if (!revisionUrl) return false;
    const response = await fetch(revisionUrl, { redirect: "error" }).catch(() => null);
    const known = revision;
    if (response?.ok) revision = await response.text();
    return revision !== known;
  }

  async function check() {
    const seconds = Math.min(...parts().map((part) => Number(part.dataset.live)));
    const began = performance.now();
    let pause = CHECK_EVERY_MS;
    try {
      if (!document.hidden && ((await hasChanged()) || began - fetchedAt >= seconds * 1000)) {
        fetchedAt = began;
        await refresh();
        pause = Math.max(pause, Math.min((performance.now() - began) * PAUSE_PER_FETCH_TIME, seconds * 1000));
      }
    } finally {
      setTimeout(check, pause);
    }
  }
  setTimeout(check, CHECK_EVERY_MS);
}

// Return a part's HTML without its forms' tokens, which differ each time although nothing has changed.
function comparable(part) {
  return part.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
}

// Return whether the reader is selecting text in the part, or filling in one of its fields.
function isInUse(part) {
  const selection = getSelection();
  const fields = [...part.querySelectorAll("input, textarea, select")];
  const edited = (field) =>
    field.options
      ? field.selectedIndex !== Math.max([...field.options].findLastIndex((option) => option.defaultSelected), 0)
      : field.value !== field.defaultValue || field.checked !== field.defaultChecked;
  const selecting = !selection.isCollapsed && part.contains(selection.anchorNode);
  return selecting || fields.some((field) => field === document.activeElement || edited(field));
}

// Replace a part, keeping what is unfolded, scrolled, zoomed and focused.
function replace(part, next) {
  const key = (element, index) => element.id || index;
  const state = new Map(
    [...part.querySelectorAll(STATEFUL)].map((element, index) => {
      const { open, scrollLeft, scrollTop } = element;
      return [key(element, index), { open, scrollLeft, scrollTop }];
    }),
  );
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  // An unchanged chart stays, with its zoom.
  const charts = new Map([...part.querySelectorAll("[data-plotly]")].map((chart) => [figureOf(chart), chart]));
  for (const chart of next.querySelectorAll("[data-plotly]")) chart.replaceWith(charts.get(figureOf(chart)) ?? chart);
  const { scrollX, scrollY } = window;
  part.replaceWith(next);
  next.querySelectorAll(STATEFUL).forEach((element, index) => Object.assign(element, state.get(key(element, index))));
  if (focused) next.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  scrollTo(scrollX, scrollY);
}

function figureOf(chart) {
  return chart.querySelector("script").textContent;
}
