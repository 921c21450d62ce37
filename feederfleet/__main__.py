"""`python -m feederfleet`."""

from feederfleet.cli.main import main

if __name__ == "__main__":
    main()
