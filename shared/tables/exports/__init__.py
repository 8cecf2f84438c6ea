"""Files that trading platforms export, recognised by their shape."""
