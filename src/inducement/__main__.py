"""`python -m inducement`."""

from inducement.cli.main import main

if __name__ == "__main__":
    main()
