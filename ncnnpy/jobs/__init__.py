"""Many inputs through one model: folders, video, several devices and a cluster. Nothing here is public.

A job finds its `inputs` by a `search`, gives each one of its `outputs`, passes over the finished ones (`resume`), and
hands the rest to this machine's threads (`local`) or to Dask's workers (`cluster`). `folder` and `video` join these up.
"""
