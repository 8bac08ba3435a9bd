"""Uses the visualizer's output as a person would, in headless Chromium. The argument is the sdfuse program."""

import itertools
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from browser import CHROMIUM, SHIFT, Browser

ROOT = Path(__file__).resolve().parents[2]
SKIPPED = 77
BEFORE = ".pane:first-child"
AFTER = ".pane:last-child"

MODEL = """program model
symbol N
in a: f64[N]
out b: f64[N]
tmp squared, shifted: f64[N]
tmp total: f64
map i in 0:N { squared[i] = a[i] * a[i] }
map i in 0:N { shifted[i] = squared[i] + 1.0 }
total = 0.0
for i in 0:N { total = 0.5 * total + shifted[i] }
map i in 0:N { b[i] = total }
"""

NAMES = ["</script><b>", "<!--<script>", "\"'&amp;]]>", "雨é\\N", "<img/src=x>"]
QUOTED = ["`" + name.replace("\\", "\\\\") + "`" for name in NAMES]
MARKUP = f"""program {QUOTED[0]}
symbol {QUOTED[1]}
in {QUOTED[0]}: f64[{QUOTED[1]}]
inout {QUOTED[2]}, `\\x1b\\xff`: f64
out {QUOTED[3]}: f64[{QUOTED[1]}]
for {QUOTED[4]} in 0:{QUOTED[1]} {{  # </script><img src=x>
  {QUOTED[2]} = {QUOTED[2]} * {QUOTED[0]}[{QUOTED[4]}] + `\\x1b\\xff`
  {QUOTED[3]}[{QUOTED[4]}] = {QUOTED[2]}
}}
"""

Rect = dict[str, float]


def contains(outer: Rect, inner: Rect) -> bool:
    return all(
        outer[low] <= inner[low] + 1 and inner[high] - 1 <= outer[high]
        for low, high in (("left", "right"), ("top", "bottom"))
    )


def overlap(a: Rect, b: Rect) -> bool:
    return all(max(a[low], b[low]) < min(a[high], b[high]) for low, high in (("left", "right"), ("top", "bottom")))


class PageTest(unittest.TestCase):
    sdfuse: str
    folder: Path
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        cls.browser = Browser(cls.folder / "profile")
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self) -> None:
        self.browser.evaluate("0")  # Collects what has been logged.
        console, self.browser.console = self.browser.console, []
        self.assertEqual(console, [])
        self.assertLessEqual(len([url for url in self.browser.requests if not url.startswith("data:")]), 1)

    def draw(self, program: str | Path, extension: str, *options: str) -> Path:
        if isinstance(program, str):
            (self.folder / "model.sfg").write_text(program, encoding="utf-8")
            program = self.folder / "model.sfg"
        picture = self.folder / f"picture.{extension}"
        subprocess.run([self.sdfuse, "viz", program, "-o", picture, *options], check=True)
        return picture

    def open(self, program: str | Path, *options: str) -> Browser:
        page = self.draw(program, "html", *options)
        self.browser.open(page)
        self.assertEqual(self.browser.requests[0], page.as_uri())
        return self.browser

    def assert_fits(self) -> None:
        for view, graph in zip(self.browser.rects(".pane > svg"), self.browser.rects(".pane > svg > g"), strict=True):
            self.assertTrue(contains(view, graph), (view, graph))

    def test_shows_both_stages_under_their_figures(self) -> None:
        page = self.open(ROOT / "examples/rain.sfg", "--size", "K=10", "--size", "N=100")
        self.assertEqual(page.texts(".pane h2"), ["Before", "After"])
        self.assertEqual(page.texts("#summary dd")[0], "6 → 1")
        self.assertRegex(page.texts("#summary dd")[1], r"^2\d\.\d kB → 0 B$")
        self.assertEqual([len(page.texts(f"{pane} .kernel")) for pane in (BEFORE, AFTER)], [6, 1])
        self.assertEqual(self.open(MODEL, "-O0").texts(".pane h2"), ["Input"])

    def test_an_empty_program_has_a_page(self) -> None:
        self.assertEqual(self.open("program nothing").texts("#summary dd")[0], "0 → 0")

    def test_a_scope_folds_and_unfolds(self) -> None:
        page = self.open(MODEL)
        page.click(f"{BEFORE} .fold-all")
        self.assertEqual(page.texts(f"{BEFORE} .tasklet > .label"), ["total = 0.0"])
        page.click(f"{BEFORE} .map > .fold")
        self.assertEqual(page.texts(f"{BEFORE} .open .tasklet > .label"), ["squared = a * a"])
        self.assertEqual(page.texts(f"{BEFORE} .open .memlet"), ["[i]", "[i]"])
        page.click(f"{BEFORE} .open > .fold")
        self.assertEqual(page.texts(f"{BEFORE} .open"), [])

    def test_a_large_graph_opens_folded_and_unfolds_without_overlap(self) -> None:
        page = self.open(ROOT / "bench/graphs/microphysics.sdfgz")
        self.assertEqual(page.texts(f"{BEFORE} .tasklet"), [])
        self.assert_fits()
        for pane in (BEFORE, AFTER):
            while page.texts(f"{pane} .folded"):
                page.click(f"{pane} .unfold-level")
        self.assert_fits()
        sheets = page.each(
            ".pane .open > g:last-child",
            "[e.parentNode.querySelector('.outline'), ...e.querySelectorAll(':scope > .box > .outline')]"
            ".map(outline => outline.getBoundingClientRect().toJSON())",
        )
        self.assertGreater(len(sheets), 50)
        for scope, *boxes in sheets:
            self.assertTrue(all(contains(scope, box) for box in boxes))
            self.assertFalse(any(itertools.starmap(overlap, itertools.combinations(boxes, 2))))

    def test_a_kernel_shows_its_loops_source_code_and_remarks(self) -> None:
        page = self.open(MODEL)
        page.click(f"{BEFORE} .fold-all")
        page.click(f"{AFTER} .kernel > .label")
        marked = [caption.split(":")[-1] for caption in page.texts(f"{BEFORE} .marked > .caption")]
        self.assertEqual(marked[:2], ["7", "8"])
        self.assertNotIn("11", marked)
        self.assertEqual(page.texts(".source dd")[:2], MODEL.splitlines()[6:8])
        self.assertIn("void sdf_kernel1(", page.texts(".code pre")[0])
        self.assertIn("squared", "".join(page.texts(".rewrites")))

    def test_a_loop_of_the_input_shows_its_kernel(self) -> None:
        page = self.open(MODEL)
        page.click(f"{BEFORE} .kernel > .label")
        self.assertEqual([text.split(" ·")[0] for text in page.texts(f"{AFTER} .marked > .caption")], ["kernel 1"])

    def test_a_refusal_shows_its_two_accesses(self) -> None:
        page = self.open(
            "program p; symbol N; inout a: f64[N]\nfor i in 1:N {\na[i] = exp(a[i - 1]) }", "--disable=carry"
        )
        page.click(f"{BEFORE} .fold-all")
        page.click(".refusals .entry")
        for pane in (BEFORE, AFTER):
            self.assertCountEqual(page.texts(f"{pane} .edge.marked"), ["[i]", "[i - 1]"])
        self.assertIn("To lift", page.texts("#panel dt"))

    def test_search_finds_a_name_inside_a_folded_scope(self) -> None:
        page = self.open(ROOT / "bench/graphs/microphysics.sdfgz")
        page.press("/", *"LIQUID")
        self.assertRegex(page.texts("#panel h2")[0], r"^[1-9]\d* matches$")
        self.assertNotEqual(page.texts(f"{BEFORE} .folded.marked"), [])
        page.press("Enter")
        self.assertEqual(page.texts(".selected > .label"), ["liquid"])
        self.assertTrue(any(contains(view, page.rects(".selected")[0]) for view in page.rects(".pane > svg")))
        page.press("?")
        self.assertEqual(page.texts("#panel h2"), ["0 matches"])
        page.press("Escape")
        self.assertEqual(page.texts(".marked, .selected"), [])

    def test_the_keyboard_walks_folds_pans_and_zooms(self) -> None:
        page = self.open(MODEL)
        page.evaluate(f"document.querySelector('{BEFORE} > svg').focus()")
        page.press("[", "ArrowDown", "ArrowDown")
        self.assertEqual(page.texts(".folded.selected > .label"), ["map i in 0:N"])
        page.press("ArrowRight", "ArrowRight", "ArrowDown")
        self.assertEqual(page.texts(".selected > .label"), ["squared = a * a"])
        page.press("ArrowLeft", "Enter", "0")
        self.assertEqual(page.texts(f"{BEFORE} .open"), [])
        (fitted,) = page.rects(f"{BEFORE} > svg > g")
        page.press("ArrowLeft", modifiers=SHIFT)
        self.assertGreater(page.rects(f"{BEFORE} > svg > g")[0]["x"], fitted["x"] + 10)
        page.press("+")
        self.assertGreater(page.rects(f"{BEFORE} > svg > g")[0]["width"], 1.1 * fitted["width"])

    def test_the_mouse_pans_and_zooms(self) -> None:
        page = self.open(MODEL)
        box = f"{AFTER} .kernel > .label"
        x, y = page.centre(box)
        page.mouse("mousePressed", (x, y), button="left", clickCount=1)
        page.mouse("mouseMoved", (x + 30, y + 50), button="left")
        page.mouse("mouseReleased", (x + 30, y + 50), button="left", clickCount=1)
        self.assertAlmostEqual(page.centre(box)[1], y + 50, delta=2)
        self.assertEqual(page.texts(".selected"), [])
        width = page.rects(box)[0]["width"]
        page.evaluate("void (window.turned = new Promise(done => addEventListener('wheel', () => done())))")
        page.mouse("mouseWheel", page.centre(box), deltaX=0, deltaY=-200)
        page.evaluate("turned")
        self.assertGreater(page.rects(box)[0]["width"], 1.2 * width)
        self.assertAlmostEqual(page.centre(box)[1], y + 50, delta=2)

    def test_the_theme_follows_the_system_and_the_switch(self) -> None:
        def is_dark() -> bool:
            colours = "[getComputedStyle(document.body).backgroundColor, getComputedStyle(e).fill]"
            ground, ink = (int(colour[4:].split(",")[0]) for colour in self.browser.each(".label", colours)[0])
            return ground < ink

        self.browser.prefer("dark")
        self.addCleanup(self.browser.prefer, "light")
        page = self.open(MODEL)
        self.assertTrue(is_dark())
        page.click("#theme")
        self.assertFalse(is_dark())

    def test_markup_stays_text_in_the_page(self) -> None:
        page = self.open(MARKUP, "--unfold")
        self.assertEqual(page.texts("h1"), [NAMES[0]])
        self.assert_names_in(page.texts(".pane text"))
        for entry in (".kernels .entry", ".refusals .entry"):
            page.click(entry)
            self.assertIn(QUOTED[2], page.texts("#panel .source")[0])
            self.assertEqual(page.texts("img, #panel script, .pane b"), [])
            page.press("Escape")
        self.assertEqual(len(page.texts("script")), 2)

    def test_markup_stays_text_in_svg_and_dot(self) -> None:
        own = self.draw(MARKUP, "svg", "--compare").read_bytes()
        graphviz = subprocess.run(
            ["dot", "-Tsvg", self.draw(MARKUP, "dot", "--compare")], capture_output=True, check=True
        )
        self.assertEqual(graphviz.stderr, b"")
        for picture in (own, graphviz.stdout):
            elements = list(ElementTree.fromstring(picture).iter())
            self.assertFalse({element.tag.split("}")[1] for element in elements} & {"b", "img", "script"})
            self.assert_names_in([element.text or "" for element in elements if element.tag.endswith("}text")])

    def assert_names_in(self, texts: list[str]) -> None:
        for name in [*QUOTED, "`\\x1b\\xff`"]:
            self.assertTrue(any(name in text for text in texts), (name, texts))


if __name__ == "__main__":
    if CHROMIUM is None or shutil.which("dot") is None:
        # In GoogleTest's form, which the test script collects.
        print(f"{__file__}: Skipped\nthe test of the visualizer's page needs Chromium and Graphviz")
        sys.exit(SKIPPED)
    PageTest.sdfuse = sys.argv.pop(1)
    unittest.main()
