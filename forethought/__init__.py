"""An agent that plans before it acts."""
