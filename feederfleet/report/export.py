"""Figures as SVG or PDF files, drawn by a browser on this machine."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from feederfleet.errors import FeederfleetError, InputError
from feederfleet.report.content import Chart
from feederfleet.report.page import figure_json, plotly_script

FORMATS = ("svg", "pdf")
# About the width of a page's text, and of one of its two columns with room for the labels.
_WIDTH, _HALF_WIDTH = 720, 400
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
# No name resolves, so neither the page nor the browser's own services can reach anything.
OFFLINE = ("--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking")
_DRAW = """async ([figure, width, height]) => {
    const options = {format: "svg", width, height, imageDataOnly: true};
    return document.body.innerHTML = await Plotly.toImage(JSON.parse(figure), options);
}"""
_STYLE = "body { margin: 0 } body > svg { display: block }"


def save_charts(charts: list[Chart], folder: Path, format: str) -> list[Path]:
    if format not in FORMATS:
        raise InputError(f'Figures can\'t be saved as "{format}"; use {" or ".join(FORMATS)}.')
    # Playwright refuses a thread whose event loop is running, as a notebook's is.
    with ThreadPoolExecutor(1) as thread:
        images = thread.submit(_draw, charts, format).result()
    paths = [folder / f"{chart.name}.{format}" for chart in charts]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, image in zip(paths, images, strict=True):
            path.write_bytes(image)
    except OSError as error:
        raise InputError(
            f"The figures could not be written to {folder}: {error.strerror}. Name another folder."
        ) from error
    return paths


def _draw(charts: list[Chart], format: str) -> list[bytes]:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise InputError(
            "Saving figures needs Playwright. Run pip install 'feederfleet[figures]', or use the "
            "camera button on a figure in report.html."
        ) from None
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    with sync_playwright() as playwright:
        try:
            # Where Chrome is not on the PATH, as on macOS and Windows, Playwright knows its place.
            browser = playwright.chromium.launch(
                executable_path=path, channel=None if path else "chrome", args=OFFLINE
            )
        except Error as error:
            raise FeederfleetError(
                "Saving figures needs a browser, and none would start. Install Google Chrome, or "
                f"put one of these on the PATH: {', '.join(_BROWSERS)}."
            ) from error
        page = browser.new_page(offline=True)
        page.add_style_tag(content=_STYLE)
        page.add_script_tag(content=plotly_script())
        images = []
        for chart in charts:
            width, height = _HALF_WIDTH if chart.half else _WIDTH, chart.figure["layout"]["height"]
            # Nobody can click a curve in on paper.
            shown = [trace for trace in chart.figure["data"] if "visible" not in trace]
            svg = page.evaluate(_DRAW, [figure_json(chart.figure | {"data": shown}), width, height])
            if format == "svg":
                images.append(svg.encode())
            else:
                images.append(page.pdf(width=f"{width}px", height=f"{height}px", page_ranges="1"))
        return images
