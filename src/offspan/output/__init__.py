"""Results as JSON Lines, terminal text, an HTML page and shared-task submissions."""
