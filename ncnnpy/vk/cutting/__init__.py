"""Cutting a shader down to one case of its specialisation constants, before a driver sees it.

Many drivers inline every function, with every case of every switch, and only then look at the constants. That takes
most of their time. So the constants are worked out here, and the code that they rule out is dropped.

    grammar.py    which words of an instruction are ids
    module.py     SPIR-V as functions, blocks and instructions
    words.py      and back as words
    folding.py    arithmetic on constants
    function.py   one function, for the arguments that are constant
    shader.py     the functions that are left, and the declarations that they use
"""
