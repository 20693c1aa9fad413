"""Many users on one database: its members, the queue of their runs, and the workers that serve them all."""
