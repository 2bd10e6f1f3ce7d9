"""Networks that write numbers: from scratch, or pretrained on text."""
