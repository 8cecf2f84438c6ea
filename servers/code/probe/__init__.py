"""The probe: it proves a leak by re-running the user's script on data whose future was changed."""
