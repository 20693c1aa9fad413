"""Every page can be read: in both themes, and on a phone."""

import pytest
from playwright.sync_api import expect

from forethought import ScriptedModel
from tests.ui.served import plan
from tests.ui.test_background import payment

# Each text whose contrast with what is behind it is under WCAG's 4.5, leaving out controls that are switched off.
FAINT_TEXTS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = (layers) => {
    for (const [colour, alpha] of layers) {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => part / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const faint = [];
  for (const element of document.body.querySelectorAll("*")) {
    const own = [...element.childNodes].filter((node) => node.nodeType === 3).map((node) => node.data).join("").trim();
    const text = element.value && element.matches("input, textarea") ? element.value : own || element.placeholder;
    const isSeen = element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
    if (!text || !isSeen || element.closest("button:disabled, canvas, [aria-hidden=true]")) continue;
    if (element.matches("[type=checkbox], [type=radio], [data-testid=stIconMaterial]")) continue;
    const behind = [];
    let alpha = 1;
    for (let one = element; one; one = one.parentElement) {
      behind.unshift([getComputedStyle(one).backgroundColor, 1]);
      alpha *= getComputedStyle(one).opacity;
    }
    const shape = element.closest("g.node")?.querySelector("path");
    if (shape) behind.push([getComputedStyle(shape).fill, 1]);
    const style = getComputedStyle(element, own || element.value ? null : "::placeholder");
    const ground = light([["white", 1], ...behind]);
    const ink = light([[element instanceof SVGElement ? style.fill : style.color, alpha]]);
    const ratio = Math.max(ink / ground, ground / ink);
    if (ratio < 4.5) faint.push(`${ratio.toFixed(1)} ${text.slice(0, 30)}`);
  }
  return faint;
}"""
PAGES = {
    "?thread=tour": ".ft-step-actions",
    "inbox": ".ft-diff",
    "recipes": ".ft-item",
    "recipes?section=Edit": "textarea:visible",
    "schedules": ".ft-item",
    "trace?thread=tour&turn=1": ".ft-span",
    "monitor": ".stVegaLiteChart .role-mark path",
    "memory": ".ft-item",
    "knowledge": "g.node",
    "tools": ".ft-item",
    "evals": ".ft-callout",
    "settings?section=Planning": "input:visible",
}


@pytest.fixture(scope="module")
def filled(server):
    (server.workspace / "notes.txt").write_text("Old\n")
    table = "\n".join("|".join(["", *[cell] * 12, ""]) for cell in ("Heading", "---", "1,234,567.89"))
    first = plan(("say", "echo", {"text": "Tern"}), ("miss", "read_file", {"path": "no.txt"}))
    server.run(
        "My tern is Ada.",
        "tour",
        first,
        f"See [this](https://example.com) and `code`.\n\n{table}",
        ScriptedModel.facts(("tern", "is", "Ada")),
    )
    server.run("Write it", "tour", plan(("note", "write_file", {"path": "notes.txt", "content": "New\n"})))
    server.call(lambda agent: agent.memory.add_cause("Rain", "Wet sails"))
    file = payment(server, "pay.yaml")
    server.call(
        lambda agent: agent.schedules.add("rent", recipe=file, params={"amount": 1, "payee": "Lord"}, every="1d")
    )
    return server


# A phone hides the sidebar, so one wide page shows it in the light theme too.
@pytest.mark.parametrize(
    ("theme", "width", "height", "pages"),
    [("dark", 1280, 800, None), ("light", 390, 844, None), ("light", 1280, 800, 1)],
)
def test_every_page_fits_and_no_text_is_faint(filled, new_tab, theme, width, height, pages):
    tab, faint = new_tab(filled, "_stcore/health", width, height, color_scheme=theme), {}
    for path, drawn in list(PAGES.items())[:pages]:
        tab.page.goto(f"{filled.url}/{path}")
        expect(tab.page.locator(drawn).first).to_be_visible()
        expect(tab.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        faint |= {path: found} if (found := tab.page.evaluate(FAINT_TEXTS)) else {}
        assert tab.page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= width, path
        if cells := tab.page.locator(".ft-answer td").all():
            assert cells[0].bounding_box()["height"] < 40, "A number is broken over two lines."
    assert faint == {}
