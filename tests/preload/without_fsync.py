"""Imported by the server that the tests' workers fork from. See `_nothing_waits_for_the_disk`."""

import os

os.fsync = lambda _descriptor: None
