"""`python -m ncnnpy` is the `ncnnpy` command."""

from ncnnpy.cli import main

if __name__ == "__main__":
    main(prog_name="ncnnpy")
