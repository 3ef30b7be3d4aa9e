def next_contracts() -> None:
    raise NotImplementedError
