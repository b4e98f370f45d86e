"""Pictures in, answers out. Only `Predictor` and its results are public, under the names that `ncnnpy` exports.

`task_runner` takes the `inputs` and picks a `task`. The task has `model_runner` run the model, and turns the outputs
into a `result`. `shape_probe` reads from the graph what the settings leave open.
"""
