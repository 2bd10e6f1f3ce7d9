"""A file for each kind of chart, and for each figure that is of a whole study."""
