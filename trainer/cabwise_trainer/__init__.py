"""The offline trainer: from a field trial to a bundle and a report."""
