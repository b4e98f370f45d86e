"""Pictures in, answers out. Private to the package: the command is its only caller.

`predictor` joins the pieces: `settings` and `card` say how a model wants its input, `resolve` fills in what they
leave open, `picture` prepares the pixels, and a `task` turns the output arrays into an answer.
"""
