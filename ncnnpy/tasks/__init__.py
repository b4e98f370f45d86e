"""Pictures in, answers out. Only `Predictor` and its results are public, under the names that `ncnnpy` exports.

`predictor` joins the pieces. `settings` come from flags, a `card` or an export's `metadata`; a `survey` of the graph
and the `choices` fill in what they leave open. `pictures` are read and fitted, a `subject` runs the model on them, and
a `task` turns the output arrays into a `result`.
"""
