"""Writing for people and programs: results, pages, score tables and the files of a run."""
