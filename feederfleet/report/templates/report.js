"use strict";

// The width of the text on a printed page, as report.css sets it.
const PRINT_WIDTH = 680;
const LEAST_WIDTH = 240;
const figures = JSON.parse(document.getElementById("figures").textContent);
const plots = [...document.querySelectorAll(".drawing")];

const drawn = plots.map((plot) => {
  const name = plot.parentElement.id;
  const { data, layout } = figures[name];
  // A finger on a figure scrolls the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  return Plotly.newPlot(plot, data, { ...layout, width: plot.clientWidth }, {
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: name },
  });
});
Promise.all(drawn).then(() => document.body.classList.add("drawn"));

function fit(widthOf) {
  for (const plot of plots) {
    const width = Math.max(widthOf(plot), LEAST_WIDTH);
    if (width !== plot.layout.width) Plotly.relayout(plot, { width });
  }
}

let printing = false;
const fitScreen = () => printing || fit((plot) => plot.clientWidth);
addEventListener("resize", fitScreen);
addEventListener("beforeprint", () => {
  printing = true;
  fit((plot) => (plot.parentElement.matches(".half") ? PRINT_WIDTH / 2 - 10 : PRINT_WIDTH));
});
addEventListener("afterprint", () => {
  printing = false;
  fitScreen();
});
