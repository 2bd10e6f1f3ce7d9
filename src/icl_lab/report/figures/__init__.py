"""A module for each kind of chart, and for each figure that shows a whole study."""
