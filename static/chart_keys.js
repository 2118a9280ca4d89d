// What a pointer does to a chart, by keyboard: read a mark, open it, and zoom in on it.

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const ZOOMS = { "+": 0.5, "=": 0.5, "-": 2 };
const SHIFT_STEPS_ACROSS = 20;
// The index of each chart's current mark.
const positions = new WeakMap();

// Follow a mark's link, if it is a path on this site.
export function openMark(link) {
  if (typeof link === "string" && /^\/\w/.test(link)) location.assign(link);
}

// Move to a mark, zoom around it or open it, by the key pressed.
export async function onChartKey(event) {
  const { currentTarget: chart, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (!(key in STEPS || key in ZOOMS || key === "0" || key === "Enter")) return;
  event.preventDefault();
  const marks = marksOf(chart);
  const stride = event.shiftKey ? Math.ceil(marks.length / SHIFT_STEPS_ACROSS) : 1;
  // The newest mark comes first, whichever key is pressed.
  const wanted = positions.has(chart) ? positions.get(chart) + (STEPS[key] ?? 0) * stride : Infinity;
  const position = Math.max(0, Math.min(wanted, marks.length - 1));
  const mark = marks[position];
  if (!mark) return;
  if (key === "Enter") return positions.has(chart) && openMark(mark.link);
  positions.set(chart, position);

  const [start, end] = chart.layout.xaxis.range.map(number);
  if (key === "0") {
    await Plotly.relayout(chart, { "xaxis.autorange": true });
  } else if (key in ZOOMS || mark.x < start || mark.x > end) {
    const half = ((end - start) * (ZOOMS[key] ?? 1)) / 2;
    const range = [mark.x - half, mark.x + half];
    await Plotly.relayout(chart, { "xaxis.range": chart.layout.xaxis.type === "date" ? range.map(dateText) : range });
  }
  Plotly.Fx.hover(chart, mark.points, mark.points.map(({ subplot }) => subplot));
}

// Return a chart's marks from left to right. Where one label covers every line,
// the points at one time are one mark.
function marksOf(chart) {
  const marks = new Map();
  chart.data.forEach((trace, curveNumber) => {
    if (trace.visible === "legendonly") return;
    trace.y.forEach((y, pointNumber) => {
      if (y === null) return;
      const given = (trace.base ?? trace.x)?.[pointNumber];
      const x = given === undefined ? number(trace.x0) + pointNumber * trace.dx : number(given);
      const key = chart.layout.hovermode === "x unified" ? x : `${curveNumber} ${pointNumber}`;
      if (!marks.has(key)) marks.set(key, { x, link: trace.customdata?.[pointNumber], points: [] });
      marks.get(key).points.push({ curveNumber, pointNumber, subplot: `x${trace.yaxis ?? "y"}`.replace(/y1$/, "y") });
    });
  });
  return [...marks.values()].sort((one, other) => one.x - other.x);
}

// Convert an axis value to a number. Plotly's dates are in UTC, and name no zone.
function number(value) {
  if (typeof value === "number") return value;
  return Date.parse(value.includes(" ") ? `${value.replace(" ", "T")}Z` : value);
}

// Format a time as Plotly writes it.
function dateText(milliseconds) {
  return new Date(milliseconds).toISOString().replace("T", " ").slice(0, -1);
}
