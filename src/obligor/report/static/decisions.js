// The cut-off slider and the calculator. Both only look up and add what the page was given.
const dataOf = (id) => JSON.parse(document.getElementById(id).textContent);
const show = (parent, name, text) => (parent.querySelector(`[data-figure="${name}"]`).textContent = text);

function setUpSlider(box) {
  const { cutoffs, figures } = dataOf("slider-data");
  const slider = box.querySelector("input");
  slider.addEventListener("input", () => {
    const cutoff = cutoffs[slider.value];
    show(box, "cutoff", cutoff);
    slider.setAttribute("aria-valuetext", cutoff);
    Object.entries(figures).forEach(([name, texts]) => show(box, name, texts[slider.value]));
    document.querySelectorAll("#cutoff-charts .chart").forEach((chart) => {
      drawChart(chart);
      Plotly.relayout(chart, { "shapes[0].x0": cutoff, "shapes[0].x1": cutoff });
    });
  });
}

function probability({ scale, knots }, exact) {
  if (!knots) return 1 / (1 + Math.exp((exact - scale.offset) / scale.factor));
  const [scores, pds] = knots;
  const next = scores.findIndex((score) => score > exact);
  if (next <= 0) return pds.at(next);
  const along = (exact - scores[next - 1]) / (scores[next] - scores[next - 1]);
  return pds[next - 1] + along * (pds[next] - pds[next - 1]);
}

function setUpCalculator(box) {
  const card = dataOf("calculator-data");
  const choices = [...box.querySelectorAll("select")];
  const chosen = (key) => card.terms.map((term, index) => term[key][choices[index].selectedIndex]);
  const sum = (values, start) => values.reduce((total, value) => total + value, start);
  const [low, high] = card.scale.range ?? [-Infinity, Infinity];
  const clip = (value) => Math.min(Math.max(value, low), high);

  function update() {
    const points = chosen("points");
    const score = clip(sum(points, card.base[0]));
    const exact = sum(chosen("exact"), card.base[1]);
    const below = card.sharesUpTo[card.scores.findLastIndex((each) => each < score)] ?? 0;
    show(box, "score", score);
    show(box, "exact", `exactly ${clip(exact).toFixed(2)}`);
    show(box, "pd", `${(100 * probability(card, exact)).toFixed(2)}%`);
    show(box, "position", `${(100 * below).toFixed(1)}%`);
    const { cutoff, approve_from: approveFrom, tiers } = card.policy;
    show(box, "decision", score < cutoff ? "decline" : score < approveFrom ? "review" : "approve");
    show(box, "tier", `tier: ${tiers.findLast((tier) => (tier.low ?? -Infinity) <= score).name}`);

    const ranks = chosen("ranks").filter((rank) => rank < card.reasons.length).sort((a, b) => a - b);
    const items = ranks.slice(0, 4).map((rank) => Object.assign(document.createElement("li"), { textContent: card.reasons[rank] }));
    box.querySelector("ol").replaceChildren(...items);
    const chart = box.querySelector(".chart");
    drawChart(chart);
    const steps = points.map((value, index) => value - card.terms[index].baseline);
    const ends = [...steps, 0].map((_, index) => sum(steps.slice(0, index), chart.data[0].base));
    const [least, most] = [Math.min(...ends), Math.max(...ends)];
    const room = (most - least) / 4 || 1; // for the labels
    Plotly.update(chart, { x: [steps] }, { "xaxis.range": [least - room, most + room] });
  }
  box.addEventListener("change", update);
  update();
}

document.querySelectorAll("[data-test=slider]").forEach(setUpSlider);
document.querySelectorAll("[data-test=calculator-box]").forEach(setUpCalculator);
