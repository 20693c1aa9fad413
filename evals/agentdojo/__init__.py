"""AgentDojo: tasks in four simulated apps, and orders that are planted in what their tools give."""
