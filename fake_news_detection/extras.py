from importlib.util import find_spec


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise OSError(f"this needs {module}, which is optional: {install_command(extra)}")


def install_command(extra: str) -> str:
    return f'pip install "fake-news-detection[{extra}]"'
