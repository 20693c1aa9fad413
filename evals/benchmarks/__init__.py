"""Benchmarks. Each prints ratios that it measures in one run."""
