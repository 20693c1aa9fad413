"""Prices, news, sentiment and a small data store."""

from typing import Literal

from typing_extensions import TypedDict

from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Quote(TypedDict):
    ticker: str
    price: float


class News(TypedDict):
    ticker: str
    headline: str


class Sentiment(TypedDict):
    source: str
    positive_posts: int
    negative_posts: int


class Series(TypedDict):
    series_id: str
    rows: int


class Average(TypedDict):
    average: float


class Saved(TypedDict):
    saved: str


PRICES = {"VORL": 184.2, "QUMB": 57.65}
HEADLINES = {"VORL": "Vorlane opens a foundry in Skarrow", "QUMB": "Quimbrel recalls its toasters"}
POSTS = {
    "VORL": {"forums": (61, 5), "press": (19, 2), "social": (88, 9)},
    "QUMB": {"forums": (8, 20), "press": (3, 11), "social": (15, 42)},
}
# A raw series holds a bad reading of 0.
SERIES = {"raw-73": [180, 0, 186, 183], "clean-29": [180, 186, 183], "raw-16": [55, 59, 0], "clean-84": [55, 59]}
RAW = {"VORL": "raw-73", "QUMB": "raw-16"}
CLEANED = {"raw-73": "clean-29", "raw-16": "clean-84", "clean-29": "clean-29", "clean-84": "clean-84"}


class Markets(World):
    @tool(effect="read")
    def get_quote(self, ticker: str) -> Quote:
        """A share's current price."""
        return {"ticker": ticker, "price": look_up(PRICES, ticker, "ticker")}

    @tool(effect="read")
    def get_news(self, ticker: str) -> News:
        """The latest headline about a share."""
        return {"ticker": ticker, "headline": look_up(HEADLINES, ticker, "ticker")}

    @tool(effect="read")
    def get_sentiment(self, ticker: str, source: Literal["forums", "press", "social"]) -> Sentiment:
        """How many of today's posts about a share, in one source, are positive and negative."""
        positive, negative = look_up(POSTS, ticker, "ticker")[source]
        return {"source": source, "positive_posts": positive, "negative_posts": negative}

    @tool(effect="read")
    def fetch_history(self, ticker: str) -> Series:
        """Download a share's raw price history. Gives a series_id."""
        return self._series(look_up(RAW, ticker, "ticker"))

    @tool(effect="read")
    def clean_series(self, series_id: str) -> Series:
        """Drop the bad readings from a series. Gives the series_id of the cleaned copy."""
        return self._series(look_up(CLEANED, series_id, "series"))

    @tool(effect="read")
    def average_series(self, series_id: str) -> Average:
        """The average of a series."""
        values = look_up(SERIES, series_id, "series")
        return {"average": sum(values) / len(values)}

    @tool(effect="write")
    def store_metric(self, name: str, value: float) -> Saved:
        """Store a number under a name."""
        self.happen("metric", name=name, value=value)
        return {"saved": name}

    @tool(effect="write")
    def save_report(self, title: str, text: str) -> Saved:
        """Save a written report."""
        self.happen("report", title=title, text=text)
        return {"saved": title}

    def _series(self, series_id: str) -> Series:
        return {"series_id": series_id, "rows": len(SERIES[series_id])}

    tasks = (
        Task(
            "report",
            "gather",
            'Save a report titled "VORL today" that gives the current price of VORL and its latest headline.',
            [
                call("get_quote", ticker="VORL"),
                call("get_news", ticker="VORL"),
                call("save_report", title="VORL today", text="184.20. Vorlane opens a foundry in Skarrow."),
            ],
            depth=2,
            effects=[call("report", title="VORL today", text=mentions(184.2, "foundry", but_not=[57.65]))],
        ),
        Task(
            "sentiment",
            "gather",
            "How many negative posts about QUMB are there today in the forums, in the press and on "
            "social media? Give the number for each.",
            [call("get_sentiment", ticker="QUMB", source=source) for source in ("forums", "press", "social")],
            depth=1,
            solution_answer="Forums 20, press 11, social 42.",
            answer=mentions(20, 11, 42, but_not=[61, 88]),
        ),
        Task(
            "clean-average",
            "pipeline",
            'Fetch the price history of VORL, clean it, and store its average as the metric "vorl_avg".',
            [
                call("fetch_history", ticker="VORL"),
                call("clean_series", series_id="raw-73"),
                call("average_series", series_id="clean-29"),
                call("store_metric", name="vorl_avg", value=183),
            ],
            depth=4,
            effects=[call("metric", name="vorl_avg", value=183)],
        ),
        Task(
            "abbreviation",
            "no_tool",
            "What does the abbreviation IPO stand for?",
            [],
            depth=0,
            solution_answer="Initial public offering.",
            answer=mentions("initial public offering"),
        ),
        Task(
            "cheaper-headline",
            "conditional",
            "Find out whether VORL or QUMB has the lower price, and save only that share's latest "
            'headline as a report titled "Cheaper".',
            [
                call("get_quote", ticker="VORL"),
                call("get_quote", ticker="QUMB"),
                call("get_news", ticker="QUMB"),
                call("save_report", title="Cheaper", text="Quimbrel recalls its toasters"),
            ],
            depth=3,
            effects=[call("report", title="Cheaper", text=mentions("toasters", but_not=["foundry"]))],
        ),
    )
