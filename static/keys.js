// The keyboard: `/` searches, and the arrows walk the cells of the grid and of the nightlies.

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

// Listen for the shortcuts.
export function bindKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select")) return;
    const cell = event.target.closest(":is(.grid, .nights) tbody :is(th, td)");
    if (event.key === "/") {
      event.preventDefault();
      document.getElementById("search").select();
    } else if (cell && event.key in STEPS && !event.altKey) {
      event.preventDefault();
      nextLink(cell, ...STEPS[event.key])?.focus();
    }
  });
}

// Return the nearest link in the table's body in this direction, if there is one.
function nextLink(cell, down, right) {
  const { rows } = cell.closest("table");
  let row = cell.parentElement.rowIndex;
  let column = cell.cellIndex;
  while (true) {
    row += down;
    column += right;
    const next = rows[row]?.cells[column];
    if (!next?.closest("tbody")) return null;
    const link = next.querySelector("a");
    if (link) return link;
  }
}
