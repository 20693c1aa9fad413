"""The frame around every page."""

import pkgutil
from functools import partial
from importlib import import_module
from typing import Any

import streamlit as st

from forethought import InputError
from forethought.ui import pages
from forethought.ui.components.html import callout, errors_shown, guard_clicks
from forethought.ui.components.sidebar import draw_sidebar, draw_sign_in
from forethought.ui.markup import ASSETS, picture
from forethought.ui.members import Members
from forethought.ui.navigation import has_arrived
from forethought.ui.runner import Runner, sentence
from forethought.ui.site import Page, Site
from forethought.ui.visit import current_visit


def find_pages(for_members: bool = False) -> dict[str, Page]:
    modules = {name: import_module(f"{pages.__name__}.{name}") for _, name, _ in pkgutil.iter_modules(pages.__path__)}
    found = {name: module.PAGE for name, module in modules.items() if hasattr(module, "PAGE")}
    offered = [(name, page) for name, page in found.items() if page.for_members or not for_members]
    return dict(sorted(offered, key=lambda item: item[1].order))


def draw_app(runner: Runner, member: str | None = None) -> None:
    _draw_frame()
    st.logo(picture("logo"), icon_image=picture("icon"))
    menu: dict[str, Any] = {}
    for name, page in find_pages(for_members=member is not None).items():
        draw = partial(_draw_page, page, Site(runner, menu, name, current_visit(), member))
        menu[name] = st.Page(draw, title=page.title, icon=f":material/{page.icon}:", url_path=name, default=not menu)
    st.navigation(list(menu.values()), position="top").run()


def draw_team_app(members: Members) -> None:
    if not st.user.is_logged_in:
        _draw_door("")
        return
    try:
        user = members.sign_in.oidc.user_in(st.user)
        runner = members.admit(user, st.context.cookies)
    except InputError as error:
        _draw_door(str(error))
    else:
        draw_app(runner, user)


def show_error(error: Exception) -> bool:
    callout(sentence(error))
    return True


def _draw_frame() -> None:
    st.set_page_config(page_title="Forethought", page_icon=picture("icon"), layout="wide")
    st.html(ASSETS / "app.css")


def _draw_door(refusal: str) -> None:
    """At the address of each page, so that a link to one does not say that it is missing."""
    _draw_frame()
    draw, names = partial(draw_sign_in, refusal), list(find_pages(for_members=True))
    doors = [st.Page(draw, title="Sign in", url_path=name, default=name == names[0]) for name in names]
    st.navigation(doors, position="hidden").run()


def _draw_page(page: Page, site: Site) -> None:
    if not has_arrived(site.visit, site.current, site.pages):
        return
    site.visit.arrive(site.current, site.thread)
    with st.sidebar:
        draw_sidebar(site)
        guard_clicks()
    with errors_shown():
        page.draw(site)
