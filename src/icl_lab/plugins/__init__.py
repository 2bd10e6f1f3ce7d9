"""The registry of built-in parts and plug-ins, and the loading and hashing of users' code."""
