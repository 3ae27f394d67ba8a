from importlib.util import find_spec


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise OSError(f'this needs {module}, which is optional: pip install "fake-news-detection[{extra}]"')
