// The chart of bad rates by period, which is drawn after the bins so that it never delays them.
import { one } from "./page.js";

const template = JSON.parse(one("#chart-template").textContent);
// Plotly holds up the page while it draws, so it waits for a run of edits to end.
const PAUSE_MS = 150;
let pending;

// The earlier chart, if there was one, is redrawn in the new one's place, so that it does not blink.
export function drawPeriods(earlier) {
  const fresh = one("#periods");
  if (earlier && fresh) {
    earlier.dataset.chart = fresh.dataset.chart;
    fresh.replaceWith(earlier);
  } else if (earlier) {
    window.Plotly?.purge(earlier);
  }
  clearTimeout(pending);
  pending = setTimeout(draw, PAUSE_MS);
}

function draw() {
  const element = one("#periods");
  if (!element || !window.Plotly) return;
  const { data, layout } = JSON.parse(element.dataset.chart);
  Plotly.react(element, data, { ...layout, template }, { displayModeBar: false, responsive: true });
}

one("#plotly").addEventListener("load", draw);
