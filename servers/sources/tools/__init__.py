"""The sources server's tools: one module each, beside its generated listing."""
