"""SQL is the record: threads, runs, the ledger, the journal and checkpoints."""
