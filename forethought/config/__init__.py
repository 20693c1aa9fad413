"""Settings, where they come from, and which workspaces are trusted."""
