"use strict";

// The width of the text on a printed page, as report.css sets it.
const PRINT_WIDTH = 680;
const LEAST_WIDTH = 240;
const figures = JSON.parse(document.getElementById("figures").textContent);
const plots = [...document.querySelectorAll(".drawing")];

// A figure is drawn afresh for each width: resized, it would leave its legend behind.
function draw(plot, available) {
  const name = plot.parentElement.id;
  const width = Math.max(available, LEAST_WIDTH);
  if (width === plot.layout?.width) return;
  const { data, layout } = structuredClone(figures[name]);
  // A finger on a figure scrolls the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  return Plotly.newPlot(plot, data, { ...layout, width }, {
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: name },
  });
}

const fitScreen = () => Promise.all(plots.map((plot) => draw(plot, plot.clientWidth)));
fitScreen().then(() => document.body.classList.add("drawn"));

let printing = false;
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => printing || fitScreen(), 150);
});
addEventListener("beforeprint", () => {
  printing = true;
  for (const plot of plots) {
    draw(plot, plot.parentElement.matches(".half") ? PRINT_WIDTH / 2 - 10 : PRINT_WIDTH);
  }
});
addEventListener("afterprint", () => {
  printing = false;
  fitScreen();
});
