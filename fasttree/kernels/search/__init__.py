"""Find the best split of the node in hand."""
