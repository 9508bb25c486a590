"""A package, so that its tests can share one cluster, which ends with them."""
