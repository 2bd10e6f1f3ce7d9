"""A laboratory for controlled experiments on in-context learning.

The `icl` command is the public interface; the modules under this package are internal.
"""

__version__ = "0.1.0"

__all__ = ["__version__"]
