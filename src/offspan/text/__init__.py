"""Words, offsets and cleaning."""
