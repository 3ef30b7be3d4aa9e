def design() -> None:
    raise NotImplementedError
