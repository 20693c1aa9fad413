"""The frame around every page."""

import pkgutil
from functools import partial
from importlib import import_module
from typing import Any

import streamlit as st

from forethought import ForethoughtError
from forethought.ui import pages
from forethought.ui.components.html import callout
from forethought.ui.components.sidebar import draw_sidebar
from forethought.ui.markup import ASSETS
from forethought.ui.runner import Runner, sentence
from forethought.ui.site import Page, Site


def find_pages() -> dict[str, Page]:
    modules = {name: import_module(f"{pages.__name__}.{name}") for _, name, _ in pkgutil.iter_modules(pages.__path__)}
    found = {name: module.PAGE for name, module in modules.items() if hasattr(module, "PAGE")}
    return dict(sorted(found.items(), key=lambda item: item[1].order))


def draw_app(runner: Runner) -> None:
    icon = (ASSETS / "icon.svg").read_text(encoding="utf-8")
    st.set_page_config(page_title="Forethought", page_icon=icon, layout="wide")
    st.html(ASSETS / "app.css")
    st.logo((ASSETS / "logo.svg").read_text(encoding="utf-8"), icon_image=icon)
    menu: dict[str, Any] = {}
    site = Site(runner, menu)
    for name, page in find_pages().items():
        draw = partial(_draw_page, page, site)
        menu[name] = st.Page(draw, title=page.title, icon=f":material/{page.icon}:", url_path=name, default=not menu)
    st.navigation(list(menu.values()), position="top").run()


def show_error(error: Exception) -> bool:
    callout(sentence(error))
    return True


def _draw_page(page: Page, site: Site) -> None:
    with st.sidebar:
        draw_sidebar(site)
    try:
        page.draw(site)
    except ForethoughtError as error:
        callout(str(error))
