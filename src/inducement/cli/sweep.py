def sweep() -> None:
    raise NotImplementedError
