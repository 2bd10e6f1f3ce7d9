"""What the tasks of labelled points share: input distributions and families of functions."""
