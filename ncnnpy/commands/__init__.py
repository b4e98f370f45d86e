"""The subcommands of `ncnnpy`, one to a file: arguments in, library calls, printing out.

Every start imports all of these, so each imports its slow libraries inside the function that needs them.
"""
