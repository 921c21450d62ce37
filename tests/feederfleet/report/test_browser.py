"""Each kind of report, opened as its reader would open it."""

import re
from collections import defaultdict

import pytest

import feederfleet
from feederfleet.report.export import OFFLINE
from feederfleet.report.page import compose

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
PAPER_PX = (210 - 2 * 14) / 25.4 * 96
FITTED = """[...document.querySelectorAll(".drawing")]
    .every((plot) => plot.querySelector("svg").clientWidth === plot.clientWidth)"""
FAULTS = """() => [...document.querySelectorAll(".drawing")].flatMap((plot) => {
    const box = (element) => element.getBoundingClientRect();
    const frame = box(plot), legend = plot.querySelector(".legend");
    const areas = [...plot.querySelectorAll(".nsewdrag")].map(box);
    const titles = [...plot.querySelectorAll(".infolayer [class*=title] text")].map(box);
    return Object.entries({
        "is empty": !plot.querySelector(".js-line, .point, .hm image"),
        "has its legend over the data": legend && areas.some((a) => box(legend).bottom > a.top + 1),
        "has its toolbar over the figure": box(plot.querySelector(".modebar")).bottom
            > box(plot.querySelector(".main-svg")).top + 2,
        "has no room for the data": areas.some((a) => a.width < 120 || a.height < 50),
        "lacks a title": !titles.length && (plot.layout.xaxis.visible !== false || !legend),
        "cuts off a title": titles.some((t) =>
            Math.max(frame.left - t.left, t.right - frame.right, t.bottom - frame.bottom) > 1),
    }).filter(([, found]) => found).map(([fault]) => `${plot.parentElement.id} ${fault}`);
})"""


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


def new_tab(browser, **options):
    # The reader is far from the feeder's time zone.
    page = browser.new_page(viewport=LAPTOP, timezone_id="Asia/Tokyo", **options)
    page.set_default_timeout(120_000)
    return page


class Tab:
    """Shows one report after another, and collects each one's complaints and requests."""

    def __init__(self, page, path):
        self.page, self.path, self.complaints, self.requests = page, path, [], []
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(error.message))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, result):
        # Chromium compiles Plotly only once if it finds it at the same address and line.
        head, tag, scripts = result.path("report.html").read_bytes().partition(b"<script>")
        self.path.write_bytes(head + b"\n" * (10_000 - head.count(b"\n")) + tag + scripts)
        self.complaints, self.requests = [], []
        self.page.set_viewport_size(LAPTOP)
        self.page.emulate_media(media="null", color_scheme="light")
        self.page.goto(self.path.as_uri())
        self.page.wait_for_selector("body.drawn")


@pytest.fixture(scope="module")
def tab(browser, tmp_path_factory):
    return Tab(new_tab(browser), tmp_path_factory.mktemp("tab") / "report.html")


@pytest.fixture(scope="module")
def scriptless(browser):
    """A tab for text and links alone, which spares it the seconds that Plotly takes."""
    return new_tab(browser, java_script_enabled=False)


def stored_numbers(result):
    """By a tile's key, the numbers that the tiles of that key must show, in order."""
    summary = result.summary
    match summary["kind"]:
        case "run":
            closest = {"closest_branch": [summary["closest_branch"]["loading_percent"]]}
            return {key: [value] for key, value in summary.items()} | closest
        case "comparison":
            real = result.strategies.query("strategy != 'perfect-foresight'")
            passing = real.query("failed == 0")["schedule_cost"]
            return {
                "schedule_cost": sorted(passing),
                "standing": ["Fails"] * (len(real) - len(passing)),
            }
        case "capacity":
            return {
                "vehicles": [answer["vehicles"] for answer in summary["strategies"]],
                "limited_by": [summary["names"][summary["limited_by"]]],
                "risk": [100 * summary["risk"]],
            }
        case "sweep":
            by_variant = result.runs.groupby("variant")
            means = by_variant[["peak_kw", "min_vm_pu", "cost_per_kwh"]].mean()
            ends = {key: [means[key].min(), means[key].max()] for key in means}
            return ends | {"safe": [(~by_variant["failed"].any()).sum()]}
        case "headroom":
            firm_kw = sorted(result.headroom["firm_kw"][1:])
            return {
                "firm_kw": [firm_kw[0], firm_kw[len(firm_kw) // 2], firm_kw[-1]],
                "max_loading_percent": [result.assets["max_loading_percent"].max()],
            }
        case "screen":
            room = result.ranking["penetration"]
            counts = {"short": [(room < 1).sum()], "errors": [0]}
            return counts | {"penetration": [room.min()], "median": [room.median()]}
        case "reinforcement":
            costs = result.upgrades[["cost", "present_cost"]].sum()
            return {
                "first_failing_year": [result.assets["first_failing_year"].min()],
                "total_cost": [costs["cost"]],
                "present_cost": [costs["present_cost"]],
            }
    own = result.scores.query("default and split == 'test'")
    means = own.groupby("target")[["mape", "mae"]].mean().stack()
    numbers = {f"{target}.{key}": [value] for (target, key), value in means.items()}
    if summary["of"] == "load":
        return numbers | {"coverage": 100 * result.evidence["intervals"]["covered"][:1]}
    peaks = result.evidence.get("peak_scores", {"peak_bias": [0], "coverage_80": [0]})
    numbers["peak_bias"] = [100 * peaks["peak_bias"][0]]
    return numbers | {"coverage": [100 * peaks["coverage_80"][0]]}


def is_rounded(text, value):
    if isinstance(value, str):
        return text == value
    return abs(float(text.replace(",", "")) - value) <= 0.5001 * 10 ** -len(text.partition(".")[2])


class AnyReport:
    """A report is opened once for all of a class's tests, since drawing it takes seconds."""

    fewest_figures = 3

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, stored):
        return stored(cls.name)

    @pytest.fixture(scope="class")
    @classmethod
    def page(cls, tab, result):
        tab.open(result)
        yield tab.page
        assert tab.complaints == []
        fetched = [url for url in tab.requests if not url.startswith(("data:", "blob:"))]
        assert fetched == [tab.path.as_uri()]

    def test_it_shows_the_answer_the_stored_numbers_and_the_notes(self, page, result):
        said = page.locator("h1, .findings li")
        if result.summary["kind"] == "forecast":
            assert not re.search("R²|MAPE|RMSE|CRPS|lstm|BP", page.inner_text("header"))
            assert page.locator("#findings li").all_text_contents() == result.findings
            said = page.locator("header").locator("h1, .findings li")
        assert said.all_text_contents() == result.verdict
        shown = defaultdict(list)
        for key, text in page.locator("[data-key]").evaluate_all(
            "all => all.map((tile) => [tile.dataset.key, tile.innerText])"
        ):
            shown[key] += text.split("–")
        numbers = stored_numbers(result)
        assert shown
        for key, texts in shown.items():
            # A range whose ends look alike is shown as one number.
            pairs = zip(texts * (len(numbers[key]) // len(texts)), numbers[key], strict=True)
            assert all(is_rounded(text, value) for text, value in pairs), (key, texts)
        assert page.locator("#basis li").all_text_contents() == result.notes
        assert "None" not in page.inner_text("#basis > .facts")
        assert "?" in page.inner_text(".purpose")
        assert page.locator("aside dfn").count() >= 2
        assert page.locator("img, svg a").count() == 0  # as names that hold markup would make

    def test_its_figures_fit_a_laptop_and_a_phone(self, page, result):
        drawn = page.locator("figure:has(.main-svg)").evaluate_all("all => all.map(f => f.id)")
        assert drawn == list(compose(result).figures)
        assert len(drawn) >= self.fewest_figures
        for size in (LAPTOP, PHONE):
            page.set_viewport_size(size)
            page.wait_for_function(f"() => {FITTED}")
            assert page.evaluate(FAULTS) == []
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"]


class TestRun(AnyReport):
    name = "run"

    def test_a_figure_holds_the_peak_at_local_time_and_can_be_saved_and_printed(self, page, result):
        peak = """(name) => {
            const plot = document.querySelector("#limits .drawing");
            const {x, y} = plot._fullData.find((trace) => trace.name === name);
            const at = y.indexOf(Math.max(...y));
            return [x[at], y[at], plot._fullLayout.shapes.map((shape) => shape.y0)];
        }"""
        widths = """() => addEventListener("beforeprint", () => window.widths =
            [...document.querySelectorAll(".drawing")].map((plot) => plot._fullLayout.width))"""
        time, current_a, limits = page.evaluate(peak, "Highest current")
        assert page.locator("#violations tbody tr").count() == len(result.violations)
        page.hover("#limits .drawing")
        with page.expect_download() as saved:
            page.click("#limits .modebar-btn >> nth=0")
        assert "Voltage (pu)" in saved.value.path().read_text("utf-8")
        page.evaluate(widths)
        page.pdf(format="A4")
        assert max(page.evaluate("window.widths")) <= PAPER_PX
        worst = result.feeder.loc[result.feeder["max_current_a"].idxmax()]
        assert time == f"{worst['time']:%Y-%m-%dT%H:%M:%S}"
        assert current_a == pytest.approx(result.summary["max_current_a"])
        assert sorted(limits) == pytest.approx([0.95, 1.05, 314])


class TestNoVehicles(AnyReport):
    name = "no-vehicles"

    @pytest.mark.parametrize("scheme", ["light", "dark"])
    def test_dark_mode_leaves_the_figures_colours_alone(self, page, scheme):

        def picture():
            page.locator("#limits .drawing").scroll_into_view_if_needed()
            box = page.locator("#limits .legend").bounding_box()
            return page.screenshot(clip=box)

        page.emulate_media(color_scheme=scheme)
        before = picture()
        session = page.context.new_cdp_session(page)
        session.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
        page.emulate_media(color_scheme=scheme)
        assert picture() == before
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") == (scheme == "light")
        session.send("Emulation.setAutoDarkModeOverride", {"enabled": False})

    def test_the_policy_refuses_requests_and_other_scripts(self, page, tab):
        assert tab.complaints == []
        refused = page.evaluate("""async () => {
            const script = document.createElement("script");
            script.textContent = "window.ran = true";
            document.body.append(script);
            return [!window.ran, await fetch("data:,").then(() => false, () => true)];
        }""")
        assert refused == [True, True]
        page.evaluate("new Promise(requestAnimationFrame)")  # by which time it has complained
        assert all("Content Security Policy" in text for text in tab.complaints)
        tab.complaints.clear()


class TestCollapse(AnyReport):
    name = "collapse"


class TestOwnLimits(AnyReport):
    name = "own-limits"


class TestMarkup(AnyReport):
    name = "markup"

    def test_names_from_a_users_files_stay_text(self, page, markup):
        assert page.inner_text(".question") == markup
        assert page.inner_text("#groups td") == markup
        page.evaluate("""() => {
            const plot = document.querySelector("#network .drawing");
            Plotly.Fx.hover(plot, [{curveNumber: plot.data.length - 1, pointNumber: 1}]);
        }""")
        hover = page.text_content("#network .hovertext")
        assert hover.startswith("</script><img")
        assert "%{y}</a> (bus 10)" in hover
        assert f'"{markup}"' in page.inner_text(".findings")
        assert page.locator("img, figure a[href], svg a").count() == 0


class TestV2gAndHub(AnyReport):
    name = "v2g-and-hub"

    def test_export_is_drawn_and_billed(self, page, result):
        assert result.summary["exported_kwh"] > 1
        assert "With export" in page.locator("#demand .legendtext").all_text_contents()
        assert f"exported {result.summary['exported_kwh']:,.0f} kWh" in page.inner_text("#bill")
        assert f"{result.summary['wear_cost']:.2f}" in page.inner_text("#cost-parts")

    def test_a_station_shows_its_bus_by_name_and_who_left_unserved(self, page, result):
        hub = result.stations.iloc[0]
        cells = page.locator("#stations td").all_text_contents()
        counts = [str(hub["arrivals"]), str(hub["left_unserved"])]
        assert cells[:5] == ["Yard", "hub", "node 2 (bus 1)", *counts]
        assert "Left unserved" in page.locator("#station-1 .legendtext").all_text_contents()


class TestOpenDss(AnyReport):
    name = "opendss"

    def test_it_names_the_models_own_elements_and_its_referee(self, page):
        assert '"lane"' in page.inner_text(".tile:has([data-key=max_loading_percent])").lower()
        assert "Transformer" in page.locator("#network .legendtext").all_text_contents()
        assert "pu of OpenDSS" in page.inner_text("#basis > .facts")


class TestComparison(AnyReport):
    name = "comparison"

    def test_it_offers_only_what_passes_and_links_to_each_run_and_back(
        self, page, result, scriptless
    ):
        costs = result.strategies.set_index("strategy")["schedule_cost"]
        tiles = page.inner_text(".tiles")
        assert "perfect-foresight" not in tiles
        assert f"{costs['never']:.2f}" not in tiles
        names = page.locator("#strategies a").all_text_contents()
        assert names[-2:] == ["never (fails)", "perfect-foresight (yardstick)"]
        other, address = scriptless, result.path("report.html").as_uri()
        other.goto(address)
        other.click("#strategies a >> nth=-1")
        assert "not an option" in other.inner_text(".notice")
        assert other.title().startswith("perfect-foresight")
        other.click(".strategies a:text('bids')")
        other.wait_for_selector(".strategies b:text('bids')")
        assert other.title().startswith("<b>bids</b> $x$")
        other.click("text=The comparison")
        other.wait_for_url(address)

    def test_a_strategys_name_stays_text(self, page):
        assert page.locator("#day .legendtext").all_text_contents()[1] == "<b>bids</b> $x$"
        assert "<b>bids</b> $x$" in page.locator("#strategies a").all_text_contents()

    def test_print_keeps_the_assumptions_and_every_column(self, page):
        headers = page.locator("#strategies th").all_text_contents()
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        assert page.locator("#strategies table:visible").count() > 1
        assert set(page.locator("#strategies th:visible").all_text_contents()) == set(headers)
        for table in page.locator("table:visible").all():
            assert table.bounding_box()["width"] <= PAPER_PX
        assert page.is_visible("#basis li >> nth=-1")
        assert page.is_visible(".settings dd >> nth=-1")
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        page.emulate_media(media="screen")
        assert page.locator("#strategies table").count() == 1


def test_a_runs_first_screen_names_what_came_closest_and_when(scriptless, stored):
    result = feederfleet.load_result(stored("comparison").run_folder("<b>bids</b> $x$"))
    (page := scriptless).goto(result.path("report.html").as_uri())
    line = result.lines.loc[result.lines["loading_percent"].idxmax()]
    bus = result.buses.loc[result.buses["vm_pu"].idxmin()]
    loading, voltage = (page.locator(".findings li").nth(number) for number in (0, 1))
    for shown, row, value in (
        (loading, line, f"{line['loading_percent']:.0f}%"),
        (voltage, bus, f"{bus['vm_pu']:.3f} pu"),
    ):
        time = row["time"]
        for part in (f'"{row["name"]}"', value, f"{time:%A}", f"{time:%H:%M}"):
            assert part in shown.inner_text()
        box = shown.bounding_box()
        assert box["y"] + box["height"] < LAPTOP["height"]
    tile = page.inner_text(".tile:has([data-key=max_loading_percent])")
    assert line["name"] in tile
    assert f"{line['current_a']:.0f} A" in tile


class TestCapacity(AnyReport):
    name = "capacity"

    def test_it_says_what_to_plan_for_and_shows_where(self, page, result):
        assert "as soon as they plug in" in page.inner_text("h1")
        assert "breaks a limit of the network" in page.inner_text(".findings li")
        assert "uncontrolled" in page.locator("aside dfn").all_text_contents()
        assert page.inner_text("#limits td >> nth=1").startswith(result.limits["name"][0] + " (")
        assert page.locator("#network .point").count() >= 21


class TestSweep(AnyReport):
    name = "sweep"

    def test_it_says_what_ran_what_varied_and_what_matters(self, page):
        assert "fleet.penetration matters most to the highest loading" in page.inner_text(
            ".findings"
        )
        assert (
            page.text_content(".settings div:has-text('fleet.penetration') dd") == "varied: 0.1, 1"
        )
        cells = page.locator("#means td").all_text_contents()
        assert "2 of 2" in cells
        for cell in page.locator("#means td:nth-child(4)").all_text_contents():
            mean, _, half = cell.replace(",", "").partition(" ± ")
            assert not half or float(half) <= float(mean)


class TestSweepOfWords(AnyReport):
    name = "sweep-of-words"

    def test_it_names_the_strategy_that_ran(self, page):
        assert "under uncontrolled" in page.inner_text("h1")


class TestTrips(AnyReport):
    name = "trips"


class TestLoad(AnyReport):
    name = "load"


class TestHeadroom(AnyReport):
    name, fewest_figures = "headroom", 2


class TestScreen(AnyReport):
    name, fewest_figures = "screen", 1


class TestReinforcement(AnyReport):
    name, fewest_figures = "reinforcement", 2

    def test_a_setting_that_grows_is_not_listed_as_fixed(self, page):
        shown = page.text_content(".settings div:has-text('base_load.growth') dd")
        assert shown == "varied: 0 in 2030 to 0.6 in 2031"
