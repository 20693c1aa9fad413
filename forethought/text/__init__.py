"""Plain text: reading it from bytes, finding its words, and fitting it for display."""
