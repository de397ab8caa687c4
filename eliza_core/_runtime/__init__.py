"""The running agent: lifecycle, error boundary, model routing and the turn."""
