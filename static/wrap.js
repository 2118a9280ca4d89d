// On a phone, lets long names wrap at their punctuation, wherever they stand. CSS could only cut them in mid-word.
// The server does this only for links to tests: it knows neither the window's width nor which other text holds a name.

const PHONE = matchMedia("(max-width: 720px)");
const LONG_NAME = /\S{16}/;
const BREAK_POINT = /(?<=\w[_/]|\w::)(?=[A-Za-z\d])|(?<=[a-z]\.)(?=[A-Za-z]{3})/;
// Logs keep their lines, and the rest cannot hold markup.
const LEFT_ALONE = "pre, .log, .chart, textarea, select, script";

// Add break points to the page's long names.
export function wrapLongNames() {
  if (!PHONE.matches) return;
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    if (!LONG_NAME.test(text.data) || text.parentElement.closest(LEFT_ALONE)) continue;
    const [first, ...rest] = text.data.split(BREAK_POINT);
    text.replaceWith(first, ...rest.flatMap((piece) => [breakPoint(), piece]));
  }
}

// It has no effect once the window is wide again.
function breakPoint() {
  return Object.assign(document.createElement("wbr"), { className: "narrow-only" });
}

PHONE.addEventListener("change", wrapLongNames);
