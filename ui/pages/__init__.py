"""One file a page. A module here that defines `PAGE` is in the menu."""
