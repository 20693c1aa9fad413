"""What is recorded of a run as it goes: its journal, its budget and its own record."""
