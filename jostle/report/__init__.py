"""The morning after: the report's page, and the audit that gives it true scores."""
