"""What the suites of stored jobs share: the stores, the contenders and the trials that run on any of them."""
