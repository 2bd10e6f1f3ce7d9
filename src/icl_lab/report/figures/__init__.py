"""A file for each kind of chart, and the two figures that every report has."""
