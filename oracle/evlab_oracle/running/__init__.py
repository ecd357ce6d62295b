"""Taking logs through the oracle's layers, in one process or several."""
