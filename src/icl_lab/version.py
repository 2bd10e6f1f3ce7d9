"""The release. It has a file of its own, so that no module imports the package that imports it."""

__version__ = "0.2.0"
