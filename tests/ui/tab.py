"""The app as a person sees it in one browser tab."""

from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect


class Tab:
    def __init__(self, page):
        self.page = page
        self.answers = page.locator(".ft-answer:not(.ft-draft)")
        self.turns = page.locator("[class*='st-key-turn-']")
        self.cards = page.locator("[class*='st-key-card-']")
        self.settled = page.locator("[class*='st-key-settled-']")
        self.threads = page.get_by_role("navigation", name="Threads").get_by_role("link")
        self.plan = page.locator(".st-key-plan")

    @property
    def thread(self):
        return parse_qs(urlsplit(self.page.url).query)["thread"][0]

    def ask(self, text):
        box = self.page.get_by_placeholder("Ask for something")
        box.fill(text)
        self.page.get_by_test_id("stChatInputSubmitButton").click()
        expect(self.page.locator(".ft-bubble").last).to_have_text(text)

    def attach(self, *files):
        self._in_place(self.page.get_by_placeholder("Ask for something"))
        self.page.locator("input[type=file]").set_input_files(list(files))
        expect(self.page.get_by_test_id("stChatInputSubmitButton")).to_be_enabled()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button").filter(has=self.page.get_by_text(name, exact=True))

    def click(self, name, within=None):
        self._in_place(self.button(name, within)).click()

    def double_click(self, name, within=None, apart=0):
        """At one spot, whatever has come to lie there by the second click."""
        self._in_place(self.button(name, within)).hover()
        self.page.mouse.down()
        self.page.mouse.up()
        self.page.wait_for_timeout(apart)
        self.page.mouse.down()
        self.page.mouse.up()

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True)

    def fill(self, values):
        for label, text in values.items():
            self.field(label).fill(text)

    def pick(self, label, option):
        (box := self.page.get_by_role("combobox", name=label).filter(visible=True)).hover()
        # A scroll closes the list, and its event comes a frame after the scroll itself.
        box.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        box.click()
        self.page.get_by_role("option", name=option).click()

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def expect_error(self, label, text):
        """Beside that field."""
        frame = self.field(label).locator("xpath=ancestor::*[@data-testid='stVerticalBlock'][1]")
        expect(frame.get_by_role("alert")).to_contain_text(text)

    def expect_no_error(self):
        expect(self.page.get_by_role("alert").filter(visible=True)).to_have_count(0)

    def choose(self, name):
        """Clicks a label: of a switch, a segment or a fold."""
        self._in_place(self.page.get_by_text(name, exact=True).filter(visible=True)).click()

    def item(self, text):
        return self.page.locator("[class*='st-key-item-']").filter(has_text=text).filter(visible=True)

    def step(self, name):
        return self.plan.locator(f".ft-step[data-key$=' {name}']")

    def expect_step(self, name, status):
        expect(self.step(name)).to_have_attribute("data-status", status)

    def expect_answer(self, text):
        expect(self.answers.last).to_contain_text(text)

    def expect_text(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def download(self, name):
        with self.page.expect_download() as started:
            self.click(name)
        return Path(started.value.path()).read_text(encoding="utf-8-sig")

    def _in_place(self, target):
        """Streamlit draws a stand-in for an element whose code is loading, and what is below moves when that goes."""
        target.wait_for()
        expect(self.page.get_by_test_id("stSkeleton").filter(visible=True)).to_have_count(0)
        self.page.evaluate("document.fonts.ready")
        return target
