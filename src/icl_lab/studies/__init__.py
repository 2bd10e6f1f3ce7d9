"""A study file becomes a plan, the plan becomes jobs, and their scores become results."""
