"""A script: downloads the publisher's checkpoint into the folder in its argument, going on where it left off."""

import sys

from huggingface_hub import snapshot_download

REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
FILES = ["config.json", "tokenizer.json", "model*.safetensors", "model.safetensors.index.json"]

if __name__ == "__main__":
    try:
        snapshot_download(REPOSITORY, local_dir=sys.argv[1], allow_patterns=FILES)
    except Exception as error:
        # Standard error is the user's terminal, for the progress bars; standard output is the log.
        print(f"error: {REPOSITORY}: {error}")
        sys.exit(1)
