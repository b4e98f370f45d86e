"""Pictures in, answers out. Only `Predictor` and its results are public, under the names that `ncnnpy` exports.

`predictor` joins the pieces. `settings` come from flags, a `card` or an export's `metadata`; a `probe` of the graph
and the `settings` fill in what they leave open. `pictures` are read and fitted, a `runner` runs the model on them, and
a `task` turns the output arrays into a `result`.
"""
