"""CHAID: multiway trees whose branches are groups of categories that differ significantly."""
