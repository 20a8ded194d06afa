"""From the user's tables and labels to the numbers that kernels read."""
