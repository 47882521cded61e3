"""A gold file and a file of predictions, read in any format and paired row by row."""
