"""The fleet side: collector, store, view and roll-outs."""
