// Names the grid's column under the pointer or the focus in full, since its heading is shortened.

// Listen on the document, since a refresh replaces the grid.
export function nameColumns() {
  for (const type of ["pointerover", "focusin"]) {
    document.addEventListener(type, ({ target }) => {
      const cell = target.closest?.(".grid :is(td, th)");
      if (!cell) return;
      const heading = cell.matches(".names *") ? cell : headingAt(cell.cellIndex);
      document.querySelector(".names .current")?.classList.remove("current");
      heading?.classList.add("current");
      document.getElementById("column-name").textContent = heading?.dataset.name ?? "";
    });
  }
}

// Return the heading that spans the column with this index.
function headingAt(index) {
  let end = 0;
  return [...document.querySelectorAll(".grid .names > *")].find(({ colSpan }) => (end += colSpan) > index);
}
