limits:
  parallel_steps: 3
memory:
  by_meaning: false
