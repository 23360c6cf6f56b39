"""One world on many processes. docs/cluster.md gives the design."""
