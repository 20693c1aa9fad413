"""Recipe files: goose's format, with our additions."""
