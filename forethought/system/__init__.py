"""What any program needs of its machine: threads, processes, files and network addresses."""
