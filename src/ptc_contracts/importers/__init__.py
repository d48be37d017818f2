"""`ptcc import`: tool catalogues as files that a contract can include."""
