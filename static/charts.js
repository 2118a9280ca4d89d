// Draws the Plotly figures on the page in the theme's colours. The library is loaded only if there is one.
import { onChartKey, openMark } from "./chart_keys.js";

// Distinct in both themes, and to colour-blind readers. The text colours of the light theme are too dark for that.
const SERIES = ["#2f7fd1", "#e0a526", "#1fa187", "#d55e00", "#8f6bd0", "#56b4e9", "#8a93a0"];
const NARROW_PIXELS = 500;
const MAX_NARROW_LEGEND = 3;
let library;

// Load Plotly once.
function load(source) {
  library ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    Object.assign(script, { src: source, onload: resolve, onerror: reject });
    document.head.append(script);
  });
  return library;
}

// Draw the figure whose JSON is inside the element.
async function draw(element) {
  element.dataset.drawn = "";
  const text = element.querySelector("script").textContent;
  await load(element.dataset.plotly);
  const style = getComputedStyle(element);
  const colour = (name) => style.getPropertyValue(name).trim();
  // A figure can give a colour as one of the theme's variables, such as "--bad".
  const themeColour = (value) => (typeof value === "string" && value.startsWith("--") ? colour(value) : value);
  const { data, layout } = JSON.parse(text, (key, value) => {
    if (!key.endsWith("color")) return value;
    return Array.isArray(value) ? value.map(themeColour) : themeColour(value);
  });
  const rule = colour("--rule");
  const axis = { gridcolor: rule, linecolor: rule, zerolinecolor: rule, automargin: true };
  const themed = {
    margin: { t: 8, r: 8, b: 24, l: 40 },
    font: { family: style.fontFamily, size: 12, color: colour("--muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    colorway: SERIES,
    hoverlabel: { bgcolor: colour("--panel"), font: { color: colour("--text") } },
    legend: { orientation: "h", y: -0.2 },
    ...layout,
    xaxis: { ...axis, showgrid: false, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
  if (element.clientWidth < NARROW_PIXELS && layout.yaxis?.narrow_ticktext) {
    themed.yaxis.ticktext = layout.yaxis.narrow_ticktext;
    Object.assign(themed.xaxis, { nticks: 3, tickangle: 0 });
    themed.font.size = 10;
    // Here the legend is one column, and a long one would cover the plot.
    if (data.length > MAX_NARROW_LEGEND) themed.showlegend = false;
  }
  await Plotly.react(element, data, themed, { displayModeBar: false, responsive: true });
  // A point whose `customdata` is a path on this site is a link.
  element.removeAllListeners("plotly_click");
  element.on("plotly_click", ({ points: [{ customdata }] }) => openMark(customdata));
  element.onkeydown = onChartKey;
  element.onblur = () => Plotly.Fx.unhover(element);
}

// Draw the figures that are not drawn yet.
export function drawCharts() {
  document.querySelectorAll("[data-plotly]:not([data-drawn])").forEach(draw);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  document.querySelectorAll("[data-plotly]").forEach(draw);
});
