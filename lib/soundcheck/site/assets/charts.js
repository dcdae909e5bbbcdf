// Draws each figure from the spec and data beside it, and again when the theme changes.
(() => {
  const views = new Map();

  function config() {
    const read = (selector, property) => getComputedStyle(document.querySelector(selector))[property];
    const [ink, soft, line] = [read("body", "color"), read("summary", "color"), read("footer", "borderTopColor")];
    const colours = {
      title: { color: ink, subtitleColor: soft },
      axis: { labelColor: soft, titleColor: soft, gridColor: line, domainColor: line, tickColor: line },
      axisDiscrete: { labelColor: ink },
      legend: { labelColor: ink, titleColor: soft, symbolBaseFillColor: soft },
      text: { color: ink },
      rule: { color: ink },
      tick: { color: ink },
    };
    for (const part in colours) colours[part] = { ...chartTheme[part], ...colours[part] };
    return { ...chartTheme, ...colours };
  }

  async function draw(chart) {
    const { spec, dataset, columns, data } = JSON.parse(chart.nextElementSibling.textContent);
    spec.datasets[dataset] = data.map((row) => Object.fromEntries(row.map((cell, at) => [columns[at], cell])));
    const before = views.get(chart);
    for (const control of spec.params ?? []) {
      if (before && control.bind?.input) control.value = before.view.signal(control.name);
    }
    before?.finalize();
    if (spec.width === "container") spec.autosize = { type: "fit-x", contains: "padding", resize: true };
    const tooltip = { theme: document.documentElement.dataset.theme };
    // Errors only: Vega warns of every layer that a filter leaves empty.
    views.set(chart, await vegaEmbed(chart, spec, { actions: false, renderer: "svg", config: config(), tooltip, logLevel: 1 }));
    chart.setAttribute("role", "group");
    chart.setAttribute("aria-label", chart.dataset.alt);
  }

  let drawing = Promise.resolve();
  function drawAll() {
    for (const chart of document.querySelectorAll(".chart")) drawing = drawing.then(() => draw(chart)).catch(console.error);
  }
  drawAll();
  addEventListener("themechange", drawAll);
})();
