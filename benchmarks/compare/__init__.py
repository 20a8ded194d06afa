"""fasttree beside its peers: `python -m benchmarks.compare`."""
