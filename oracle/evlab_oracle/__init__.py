"""An independent checker of evlab's event logs. `evlab_oracle.verify` is the way in."""

__version__ = "1.3.0"
