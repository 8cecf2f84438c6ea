"""What every server builds on: schemas, the audit session, table reading, statistics and MCP plumbing."""
