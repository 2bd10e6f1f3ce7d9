"""A folder for each kind of task. The engine finds them by looking here, and imports none by name.

`task.py` holds a folder's `Task`, and `analyses/` those that make sense for it alone.
"""
