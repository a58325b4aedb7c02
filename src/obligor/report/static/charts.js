// Draws each chart when it nears the screen, and all that are left before printing.
const chartTemplate = JSON.parse(document.getElementById("chart-template").textContent);

function drawChart(element) {
  const source = element.querySelector("script");
  if (!source) return;
  const { data, layout } = JSON.parse(source.textContent);
  source.remove();
  const options = { displayModeBar: false, responsive: true };
  Plotly.newPlot(element, data, { ...layout, template: chartTemplate }, options);
}

const charts = [...document.querySelectorAll(".chart")];
const nearScreen = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawChart(entry.target)),
  { rootMargin: "1200px" },
);
charts.forEach((element) => nearScreen.observe(element));
addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  charts.forEach(drawChart);
});
