"""Each module here is a suite: its `rows(scale)` yields `Row`s, with job counts multiplied by `scale`."""
