"""What is kept on disk: the format version, atomic writes, locks and run folders."""
