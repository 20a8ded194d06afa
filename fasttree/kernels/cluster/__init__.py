"""The steps of growth, cut where sums pass between the shards of a table and the client."""
