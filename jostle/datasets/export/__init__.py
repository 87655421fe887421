"""`jostle export` writes labelled episodes as a data set. docs/exports.md has the formats."""
