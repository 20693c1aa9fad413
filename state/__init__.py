"""Data that the rest of the program passes around. No I/O."""
