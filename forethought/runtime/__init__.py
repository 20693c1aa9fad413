"""What nodes work with: `Resources` live as long as the process, and `Services` as long as a run."""
