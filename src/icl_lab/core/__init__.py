"""What every task, model and analysis shares: prompts, spaces, metrics, suites and streams."""
