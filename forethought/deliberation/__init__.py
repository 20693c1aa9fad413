"""How a request is approached, how its plan is weighed, and how far its answer is trusted."""
