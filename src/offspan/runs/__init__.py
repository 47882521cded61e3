"""Run folders, and the settings that they hold. Nothing here needs torch."""
