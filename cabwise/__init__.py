"""The `cabwise` command and its demo."""
