"""Output formats. Each is a function from the run's reviews to text."""
