"""The studies that come with Cabwise. Their trials are synthetic."""

from pathlib import Path

FOLDER = Path(__file__).parent / "studies"


def locate(name_or_path: Path | str, suffix: str) -> Path:
    """The path itself if it exists, or else the shipped file of that name, as `rice-combine`."""
    path = Path(name_or_path)
    shipped = {file.stem.replace("_", "-"): file for file in FOLDER.glob(f"*{suffix}")}
    return path if path.is_file() else shipped.get(str(path), path)
