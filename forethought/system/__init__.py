"""What any program needs of its machine: threads, files and network addresses."""
