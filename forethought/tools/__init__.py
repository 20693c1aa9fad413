"""Tools: what one is, how functions become one, and the built-in ones."""
