"""Chat and embedding models: how they are called, and the prompts and the transcript that they are shown."""
