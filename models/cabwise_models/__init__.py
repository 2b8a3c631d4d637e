"""What trainer, cab and fleet share: studies, tables, the window, bundles and messages."""
