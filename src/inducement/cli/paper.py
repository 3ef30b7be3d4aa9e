def paper() -> None:
    raise NotImplementedError
