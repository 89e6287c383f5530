// Draws the figures of pages/figures.py in the page's colours. Needs plotly.js.
"use strict";

const firstlightCharts = (() => {
  const figures = new WeakMap();

  // The mode bar is off because it offers to upload the figure, and its data, to Plotly's servers.
  const config = { displayModeBar: false, showSendToCloud: false, showTips: false, responsive: true };
  const axis = {
    automargin: true,
    gridcolor: "--grid",
    linecolor: "--line",
    zeroline: false,
    ticklabelstandoff: 4,
    // Dragging to zoom would keep a finger from scrolling the page.
    fixedrange: matchMedia("(pointer: coarse)").matches,
    title: { standoff: 8, font: { size: 12 } },
  };
  const template = {
    layout: {
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      margin: { l: 8, r: 12, t: 8, b: 8 },
      hovermode: "closest",
      hoverlabel: { bgcolor: "--surface", bordercolor: "--line", font: { color: "--ink" }, align: "left", namelength: -1 },
      showlegend: false,
      xaxis: { ...axis, showline: true },
      yaxis: axis,
    },
  };

  // Plotly's own legend squeezes the plot on a narrow screen. This one wraps like text.
  function legend(element, traces) {
    if (!element.previousElementSibling?.matches(".legend")) {
      element.before(Object.assign(document.createElement("ul"), { className: "legend" }));
    }
    const entries = traces.filter((trace) => trace.name && trace.showlegend !== false).map((trace) => {
      const entry = Object.assign(document.createElement("li"), { textContent: trace.name });
      entry.className = trace.type === "bar" || trace.fill ? "area" : (trace.line?.dash ?? "point");
      entry.style.setProperty("--key", `var(${trace.fillcolor ?? trace.line?.color ?? trace.marker.color})`);
      return entry;
    });
    element.previousElementSibling.replaceChildren(...entries);
  }

  // Draws a figure in an element of class "chart", or updates the one that is there.
  function draw(element, figure) {
    figures.set(element, figure);
    legend(element, figure.data);
    const style = getComputedStyle(element);
    const font = { family: style.fontFamily, size: 12, color: "--muted" };
    const { height, ...layout } = figure.layout;
    if (height) element.style.height = `${height}px`;
    const whole = { data: figure.data, layout: { template, font, uirevision: "kept", ...layout }, config };
    const paint = (color) => (color.startsWith("--") ? style.getPropertyValue(color).trim() : color);
    const painted = JSON.parse(JSON.stringify(whole), (key, value) => {
      if (!key.endsWith("color")) return value;
      return Array.isArray(value) ? value.map(paint) : paint(value);
    });
    return Plotly.react(element, painted).then(makeScalable);
  }

  // Nothing is drawn again for paper, so the stylesheet scales the drawing to fit there.
  function makeScalable(element) {
    const fit = () => {
      for (const layer of element.querySelectorAll(".main-svg")) {
        layer.setAttribute("viewBox", `0 0 ${layer.getAttribute("width")} ${layer.getAttribute("height")}`);
      }
    };
    fit();
    element.removeAllListeners("plotly_afterplot");
    element.on("plotly_afterplot", fit);
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    for (const element of document.querySelectorAll(".chart")) {
      if (figures.has(element)) draw(element, figures.get(element));
    }
  });

  return { draw };
})();
