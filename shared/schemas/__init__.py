"""The pydantic models that all servers share."""
