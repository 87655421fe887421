"""`jostle export`: labelled episodes as a data set. docs/exports.md has the layouts."""
