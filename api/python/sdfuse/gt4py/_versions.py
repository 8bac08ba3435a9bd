"""The back ends rest on parts of GT4Py that are not public, and DaCe's graphs change their meaning between versions."""

from importlib import metadata

TESTED = {"gt4py": "1.2.1", "dace": "2.0.0a6"}


def _installed(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def require_tested_versions() -> None:
    wanted = [f"{package} {version}" for package, version in TESTED.items()]
    found = [_installed(package) for package in TESTED]
    if found != wanted:
        raise ImportError(
            f"sdfuse.gt4py needs {' and '.join(wanted)}, but found {' and '.join(found)}. "
            "With Python 3.12 or later, pip install 'sdfuse[gt4py]' brings them."
        )
