// Draws each figure from the spec and data beside it, and keeps its controls, its caption and the address in step.
(() => {
  // The page's own variables, so that a change of theme, or printing, needs no redrawing.
  const [ink, soft, line] = ["ink", "soft", "line"].map((name) => `var(--${name})`);
  const config = {
    title: { color: ink, subtitleColor: soft },
    axis: { labelColor: soft, titleColor: soft, gridColor: line, domainColor: line, tickColor: line },
    axisDiscrete: { labelColor: ink },
    legend: { labelColor: ink, titleColor: soft, symbolBaseFillColor: soft },
    text: { color: ink },
    rule: { color: ink },
    tick: { color: ink },
  };
  for (const part in chartTheme) config[part] = config[part] ? { ...chartTheme[part], ...config[part] } : chartTheme[part];

  // A control's value in the address, if it is one that the control can take.
  function asked({ key, bind, first }) {
    const text = address.get(key);
    if (text === null) return first;
    if (bind.options) return bind.options.find((option) => `${option}` === text) ?? first;
    if (bind.input === "checkbox") return text === "true";
    if (bind.input !== "range") return text;
    const steps = (text - bind.min) / bind.step;
    return text >= bind.min && text <= bind.max && !(Math.abs(steps - Math.round(steps)) > 1e-6) ? +text : first;
  }

  function caption(chart, view, controls) {
    const figure = chart.closest("figure");
    if (!figure) return;
    figure.classList.toggle("changed", controls.some(({ name, first }) => view.signal(name) !== first));
    const [metric, k] = ["metric", "k"].map((name) => chart.querySelector(`select[name=${name}]`));
    const name = metric && k && `${metric.selectedOptions[0].text.replace(" (primary)", "")}@${k.value}`;
    if (name) for (const span of figure.querySelectorAll("figcaption .metric")) span.textContent = name;
    for (const span of figure.querySelectorAll("figcaption .readout")) {
      span.textContent = marksOf(view).find((mark) => mark.item.datum.readout)?.item.datum.readout ?? "";
    }
  }

  async function draw(chart) {
    const script = chart.nextElementSibling, { spec, dataset, columns, rows } = JSON.parse(script.textContent);
    const packed = new Blob([Uint8Array.from(atob(rows), (char) => char.charCodeAt(0))]);
    const data = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).json();
    spec.datasets[dataset] = data.map((row) => Object.fromEntries(row.map((cell, at) => [columns[at], cell])));
    const controls = (spec.params ?? []).filter((param) => param.bind?.input && !param.select).map((param) => {
      const control = { ...param, first: param.value, key: `${script.id.replace(/-data$/, "")}.${param.name}` };
      param.value = asked(control);
      return control;
    });
    if (spec.width === "container") spec.autosize = { type: "fit-x", contains: "padding", resize: true };
    // Errors only: Vega warns of every layer that a filter leaves empty.
    const { view } = await vegaEmbed(chart, spec, { actions: false, renderer: "svg", config, tooltip: () => {}, logLevel: 1 });
    chart.prepend(chart.querySelector(".vega-bindings") ?? ""); // the controls come first, for Tab too
    for (const input of chart.querySelectorAll("input, select")) input.autocomplete = "off"; // or Back would set them behind Vega's back
    for (const { name, key, first } of controls) {
      view.addSignalListener(name, (_, value) => {
        address.set({ [key]: value === first ? null : value });
        view.runAfter(() => caption(chart, view, controls), true);
      });
    }
    addEventListener("popstate", () => {
      controls.map((control) => [control.name, asked(control)]).forEach(([name, value]) => view.signal(name, value));
      view.runAsync();
    });
    caption(chart, view, controls);
    explore(chart, view);
    chart.setAttribute("role", "group");
    chart.setAttribute("aria-label", chart.dataset.alt);
  }

  (async () => {
    for (const chart of document.querySelectorAll(".chart")) await draw(chart).catch(console.error);
    // The figures have moved what a link points at.
    if (performance.getEntriesByType("navigation")[0]?.type === "navigate") document.querySelector(":target")?.scrollIntoView();
  })();
})();
