"""The audit server's tools: one module each, beside its generated listing."""
